"""The noise schedule, time grids and ODE solvers. They depend on no network, and can be imported without torch."""
