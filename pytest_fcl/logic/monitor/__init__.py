"""The evaluator that takes a run one step at a time. Start at `watch.py`.

`compile/` turns the constraints into one Python function, which reads each step through a *frame*.
An operator that looks back keeps a *memory*. One that looks ahead gives a *pending* value, which
its *tracker* decides from later steps. A claim whose value is still pending is an *obligation*.
"""
