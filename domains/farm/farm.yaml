steps: 300
size: 50            # both coordinates run from 0 to this

fields:
  - {id: Field_1, left: 4, top: 3, right: 19, bottom: 18}
  - {id: Field_2, left: 6, top: 30, right: 22, bottom: 45}
  - {id: Field_3, left: 35, top: 32, right: 43, bottom: 48}
  - {id: Field_4, left: 37, top: 4, right: 44, bottom: 27}

drones:
  count: 8
  speed: 2
  reach: 6          # a drone guards the points this near
  post_spacing: 8

birds:
  count: 80
  speed: 1
  take_off_chance: 0.2
  stay_chance: 0.6  # to look for another crop after feeding
  scares_to_leave: 3
  search_tries: 20
  feeding_wait: 5
  flock_size: 2     # other feeding birds that it needs in order to eat...
  flock_radius: 6   # ...and how near they must be
  tastes:           # for the nearest field first
    - {from_clock: 1, weights: [0.85, 0.05, 0.05, 0.05]}
    - {from_clock: 100, weights: [0.1, 0.7, 0.1, 0.1]}
    - {from_clock: 200, weights: [0, 0, 0.5, 0.5]}
