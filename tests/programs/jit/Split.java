import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

// Prints the CPU time of each method, as "SECONDS NAME".
public class Split {
  static long sink;

  static long hot(int rounds) {
    long x = 1;
    for (int i = 0; i < rounds; i++) x = (x * 31 + i) % 1000003;
    return x;
  }

  static long warm(int rounds) {
    long x = 1;
    for (int i = 0; i < rounds; i++) x = (x * 37 + i) % 1000003;
    return x;
  }

  public static void main(String[] arguments) {
    ThreadMXBean clock = ManagementFactory.getThreadMXBean();
    long start = clock.getCurrentThreadCpuTime();
    while (clock.getCurrentThreadCpuTime() < start + 3e8) sink += hot(4000000);
    long middle = clock.getCurrentThreadCpuTime();
    while (clock.getCurrentThreadCpuTime() < middle + 1e8) sink += warm(4000000);
    long end = clock.getCurrentThreadCpuTime();
    System.out.println((middle - start) / 1e9 + " hot");
    System.out.println((end - middle) / 1e9 + " warm");
  }
}
