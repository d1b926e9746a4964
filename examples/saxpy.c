// y = a x + y on every device, with the arrays kept there between regions.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

int main(void) {
  const int n = 1 << 20, steps = 10, devices = omp_get_num_devices();
  float *x = malloc(n * sizeof *x), *y = malloc(n * sizeof *y);
  int wrong = devices == 0;

  for (int device = 0; device < devices; device++) {
    for (int i = 0; i < n; i++)
      x[i] = i % 100, y[i] = 1;

    int ran_on = -1;
#pragma omp target data device(device) map(to : x[0:n]) map(tofrom : y[0:n])
    {
      for (int step = 0; step < steps; step++) {
#pragma omp target teams distribute parallel for device(device)
        for (int i = 0; i < n; i++)
          y[i] += 2 * x[i];
      }
#pragma omp target device(device) map(from : ran_on)
      ran_on = omp_get_device_num();
      wrong += y[1] != 1; // The device works on a copy, so the host's is unchanged so far.
    }

    for (int i = 0; i < n; i++)
      wrong += y[i] != 1 + 2 * steps * x[i];
    printf("device %d of %d: y[99] = %g\n", ran_on, devices, y[99]);
  }
  puts(wrong ? "wrong" : "correct");
  free(x);
  free(y);
  return wrong != 0;
}
