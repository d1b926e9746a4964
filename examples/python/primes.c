// The extension that primes.py loads.

// How many primes are less than `limit`.
int count_primes(int limit) {
  int count = 0;
#pragma omp target teams distribute parallel for reduction(+ : count) map(tofrom : count)
  for (int number = 2; number < limit; number++) {
    int is_prime = 1;
    for (int divisor = 2; is_prime && divisor <= number / divisor; divisor++)
      is_prime = number % divisor != 0;
    count += is_prime;
  }
  return count;
}
