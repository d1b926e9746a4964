"""Offloads a loop with PyOMP: pip install pyomp && omptarget run --summary python saxpy_pyomp.py"""

import numpy as np
from numba.openmp import njit, omp_is_initial_device
from numba.openmp import openmp_context as openmp


@njit
def saxpy(a: float, x: np.ndarray, y: np.ndarray, on_host: np.ndarray) -> None:
    with openmp("target teams distribute parallel for map(to: x) map(tofrom: y) map(from: on_host)"):
        for i in range(len(x)):
            y[i] += a * x[i]
            on_host[i] = omp_is_initial_device()


x, y, on_host = np.arange(1000.0), np.ones(1000), np.ones(1000)
saxpy(2.0, x, y, on_host)
print(f"sum {y.sum():.0f}, {on_host.sum():.0f} iterations on the host")
