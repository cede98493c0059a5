import opscope.Ops;
import opscope.ThreadOps;

/** Prints the ns that one case takes, for each of some rounds. bench_jvm.py gives the method. */
public final class OpsBench {
    private static final int ID = Ops.register("op");
    private static final int CALLS = 10_000;
    private static final int WARM_UP_ROUNDS = 10;
    private static final int ROUNDS = 15;
    private static final long ROUND_NS = 40_000_000;
    private static long sink;

    // Volatile, so that it is loaded and checked anew for every pair, as a field of a real object.
    private volatile ThreadOps handle = Ops.forThread();

    private void clock() {
        long sum = 0;
        for (int i = 0; i < CALLS; i++) {
            sum += System.nanoTime() - System.nanoTime();
        }
        sink += sum;
    }

    private void statics() {
        for (int i = 0; i < CALLS; i++) {
            Ops.leave(Ops.enter(ID));
        }
    }

    private void handle() {
        for (int i = 0; i < CALLS; i++) {
            ThreadOps ops = handle;
            ops.leave(ops.enter(ID));
        }
    }

    private static double round(Runnable batch) {
        long start = System.nanoTime();
        long calls = 0;
        do {
            batch.run();
            calls += CALLS;
        } while (System.nanoTime() - start < ROUND_NS);
        return (double) (System.nanoTime() - start) / calls;
    }

    public static void main(String[] arguments) {
        if (!Ops.isAvailable()) {
            throw new IllegalStateException(Ops.whyUnavailable().orElseThrow());
        }
        OpsBench bench = new OpsBench();
        for (int i = -WARM_UP_ROUNDS; i < ROUNDS; i++) {
            String row = round(bench::clock) + " " + round(bench::statics) + " "
                + round(bench::handle);
            if (i >= 0) {
                System.out.println(row);
            }
        }
    }
}
