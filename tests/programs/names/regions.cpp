// One OpenMP region, which two threads enter.
namespace mesh {

__attribute__((noinline)) void solve(int steps) {
#pragma omp parallel num_threads(2)
  {
    volatile int done = 0;
    while (done < steps) done = done + 1;
  }
}

}  // namespace mesh

int main(int argc, char** /*argv*/) {
  mesh::solve(argc * 30'000'000);
}
