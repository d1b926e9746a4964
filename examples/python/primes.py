"""Counts primes on a device, with an extension that was linked against LLVM's runtime.

clang -fopenmp -fopenmp-targets=x86_64-pc-linux-gnu -O2 -shared -fPIC primes.c -o libprimes.so
python3 primes.py ./libprimes.so
"""

import ctypes
import sys

import omptarget  # noqa: F401 - before the extension, which then uses this runtime

extension = ctypes.CDLL(sys.argv[1])
print(extension.count_primes(100_000), "primes are less than 100000")
