// Solves -u'' = 2 with both ends at 0 by conjugate gradients, on vectors that stay on the device.
#include <cmath>
#include <cstdio>
#include <vector>

// Unknowns 1 to n lie between the two ends.
constexpr int n = 200;

// Has a device copy for as long as it lives. A region that uses `data` gets that copy.
class Vector {
  std::vector<double> host = std::vector<double>(n + 2);

public:
  double *const data = host.data();

  explicit Vector(double value) {
    double *v = data;
    for (int i = 1; i <= n; i++)
      v[i] = value;
#pragma omp target enter data map(to : v[0:n + 2])
  }
  Vector(const Vector &) = delete;
  ~Vector() {
    [[maybe_unused]] double *v = data;
#pragma omp target exit data map(release : v[0:n + 2])
  }
};

static double dot(const double *x, const double *y) {
  double sum = 0;
#pragma omp target teams distribute parallel for reduction(+ : sum) map(tofrom : sum)
  for (int i = 1; i <= n; i++)
    sum += x[i] * y[i];
  return sum;
}

// y = a x + b y
static void combine(double a, const double *x, double b, double *y) {
#pragma omp target teams distribute parallel for
  for (int i = 1; i <= n; i++)
    y[i] = a * x[i] + b * y[i];
}

int main() {
  const Vector solution(0), residual(2), direction(2), product(0);
  double *u = solution.data, *r = residual.data, *p = direction.data, *q = product.data;

  int steps = 0;
  for (double square = dot(r, r); square > 1e-16 && steps < n; steps++) {
#pragma omp target teams distribute parallel for
    for (int i = 1; i <= n; i++)
      q[i] = 2 * p[i] - p[i - 1] - p[i + 1];
    const double length = square / dot(p, q), previous = square;
    combine(length, p, 1, u);
    combine(-length, q, 1, r);
    square = dot(r, r);
    combine(1, r, square / previous, p);
  }
#pragma omp target update from(u[1:n])

  int wrong = 0;
  for (int i = 1; i <= n; i++)
    wrong += !(std::abs(u[i] - i * (n + 1 - i)) < 1e-6);
  std::printf("%s after %d steps\n", wrong ? "wrong" : "correct", steps);
  return wrong != 0;
}
