// One of the many libraries of tables.c.
void add_one(long *cells) {
#pragma omp target
  cells[0]++;
}
