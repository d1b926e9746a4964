// libdevice's functions agree with the host's, in both precisions, and for arguments that take their slow paths.
// BUILD: $CC $SRC -o a -lm
#include "../check.h"
#include <math.h>

#define UNARY(F) \
  F(sin) F(cos) F(tan) F(asin) F(acos) F(atan) F(sinh) F(cosh) F(tanh) F(asinh) F(acosh) F(atanh) F(exp) F(exp2) \
  F(expm1) F(log) F(log2) F(log10) F(log1p) F(sqrt) F(cbrt) F(erf) F(erfc) F(tgamma) F(floor) F(ceil) F(trunc) \
  F(round) F(rint) F(fabs) F(logb)
#define BINARY(F) F(pow) F(atan2) F(hypot) F(fmod) F(remainder) F(fmin) F(fmax) F(fdim) F(copysign)
#define NAME(name) #name,

static const char *NAMES[] = {UNARY(NAME) BINARY(NAME)};
enum { FUNCTIONS = sizeof NAMES / sizeof *NAMES, INPUTS = 12 };

static void evaluate(double x, double *results) {
#define ONE(name) *results++ = name(x), *results++ = name##f(x);
#define TWO(name) *results++ = name(x, 1.75), *results++ = name##f(x, 1.75f);
  UNARY(ONE) BINARY(TWO)
}

int main(void) {
  double inputs[INPUTS] = {0.25, -0.75, 1, 2.5, -3.5, 17.125, 1e-6, 123456.75, 3e15, 0, INFINITY, NAN};
  double found[INPUTS][2 * FUNCTIONS], expected[2 * FUNCTIONS];
  int wrong = 0;
#pragma omp target parallel for map(from : found)
  for (int i = 0; i < INPUTS; i++) evaluate(ON_DEVICE ? inputs[i] : -1, found[i]);
  for (int i = 0; i < INPUTS; i++) {
    evaluate(inputs[i], expected);
    for (int j = 0; j < 2 * FUNCTIONS; j++) {
      double a = found[i][j], b = expected[j];
      if (a == b || (isnan(a) && isnan(b)) || fabs(a - b) <= fabs(b) * (j % 2 ? 2e-6 : 4e-15)) continue;
      wrong++, printf("%s%s(%g) is %.17g, not %.17g\n", NAMES[j / 2], j % 2 ? "f" : "", inputs[i], a, b);
    }
  }
  CHECK(!wrong);
}
