import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.List;
import java.util.Scanner;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import opscope.Context;
import opscope.Ops;
import opscope.Scope;
import opscope.ThreadOps;
import opscope.Timer;

/** usage: JavaCases CASE... Each part works on a thread named for what its op_path should be. */
public final class JavaCases {
    private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    private static final int OUTER = Ops.register("outer");
    private static final int INNER = Ops.register("inner 😀");
    private static final int TENANT = Ops.registerLabel("tenant", "acme");
    private static final long[] CELLS = new long[64];
    private static final long LONGEST_TURN_NANOS = 10_000_000; // as in work.h

    /** Each step goes through memory and waits for the one before. */
    static void leaf(int steps) {
        for (int i = 0; i < steps; i++) {
            CELLS[0] = CELLS[(int) CELLS[0] & 63] * 31 + i;
        }
    }

    static void middle() {
        leaf(20_000);
    }

    static void workFor(int milliseconds) {
        long now = THREADS.getCurrentThreadCpuTime();
        for (long left = milliseconds * 1_000_000L; left > 0;) {
            long before = now;
            middle();
            now = THREADS.getCurrentThreadCpuTime();
            left -= Math.min(now - before, LONGEST_TURN_NANOS);
        }
    }

    static void workAs(String name) {
        Thread.currentThread().setName("=" + name);
        workFor(30);
        Thread.currentThread().setName("between");
    }

    static void nesting() {
        try (Scope outer = Ops.scope(OUTER); Scope tenant = Ops.scope(TENANT)) {
            workAs("outer");
            Ops.run(INNER, () -> workAs("both"));
            Ops.enter(OUTER);
            Ops.switchTo(INNER);
            workAs("both");
            throw new IllegalStateException();
        } catch (IllegalStateException e) {
            workAs("none");
        }
        long token = Ops.enter(OUTER);
        for (int depth = 0; depth < 300; depth++) {
            Ops.enter(INNER);
        }
        workAs("deep");
        Ops.leave(token);
        workAs("none");
    }

    static void executors() throws Exception {
        ScheduledExecutorService plain = Executors.newScheduledThreadPool(1);
        ScheduledExecutorService pool = Ops.wrap(plain);
        Callable<Integer> task = () -> Ops.call(INNER, () -> {
            workAs("both");
            return 1;
        });
        try (Scope outer = Ops.scope(OUTER); Scope tenant = Ops.scope(TENANT)) {
            pool.execute(() -> workAs("outer"));
            pool.invokeAll(List.of(task));
            pool.schedule(task, 1, TimeUnit.MILLISECONDS).get();
            plain.submit(() -> workAs("none")).get();
        }
        pool.shutdown();
    }

    static void onThread(Runnable body) throws InterruptedException {
        Thread thread = new Thread(body);
        thread.start();
        thread.join();
    }

    /** A later thread is given the stack, and so the slot's address, of one that has ended. */
    static void strangers() throws InterruptedException {
        ThreadOps[] ended = new ThreadOps[1];
        onThread(() -> ended[0] = Ops.forThread());
        ThreadOps main = Ops.forThread();
        long outer = main.enter(OUTER);
        long tenant = main.enter(TENANT);
        long inner = main.enter(INNER);
        main.leave(inner);
        onThread(() -> {
            main.leave(outer);
            main.leave(inner);
            Ops.leave(tenant);
            workAs("none");
            main.enter(OUTER);
            main.enter(TENANT);
            main.enter(INNER);
            workAs("both");
        });
        workAs("outer");
        main.leave(outer);
        Ops.run(OUTER, () -> Ops.run(TENANT, () -> {
            ended[0].enter(INNER);
            workAs("both");
        }));
    }

    /** Nothing but the stores keeps these ops apart once all is inlined. */
    static void shares() {
        ThreadOps ops = Ops.forThread();
        long end = THREADS.getCurrentThreadCpuTime() + 600_000_000L;
        while (THREADS.getCurrentThreadCpuTime() < end) {
            quarters(ops);
        }
    }

    static void quarters(ThreadOps ops) {
        for (int i = 0; i < 100; i++) {
            long token = ops.enter(OUTER);
            leaf(200);
            ops.leave(token);
            token = Ops.enter(INNER);
            leaf(600);
            Ops.leave(token);
        }
    }

    /** Prints how long the execution that moves took, from inside and from outside. */
    static void timed() throws Exception {
        for (int i = 0; i < 1000; i++) {
            try (Timer timer = Ops.timed(INNER)) {
                Ops.tag(-1);
            }
        }
        ExecutorService pool = Ops.wrap(Executors.newSingleThreadExecutor());
        Context own = Ops.capture();
        long outside = System.nanoTime();
        Timer timer = Ops.timed(OUTER);
        long begun = System.nanoTime();
        Ops.run(INNER, () -> workAs("both"));
        workAs("outer");
        long inside = pool.submit(() -> {
            Ops.tag(42);
            workAs("outer");
            long took = System.nanoTime() - begun;
            timer.close();
            return took;
        }).get();
        System.out.println(inside + " " + (System.nanoTime() - outside));
        own.install();
        timer.close();
        workAs("none");
        pool.shutdown();
    }

    static void virtual() throws Exception {
        ExecutorService pool = Ops.wrap((ExecutorService)
            Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null));
        ThreadOps main = Ops.forThread();
        long token = main.enter(OUTER);
        for (int i = 0; i < 20; i++) {
            pool.execute(() -> {
                Ops.enter(INNER);
                main.enter(INNER);
                Ops.count(INNER, 1);
                try (Timer timer = Ops.timed(INNER)) {
                    Thread.yield();
                    leaf(3_000_000);
                }
            });
        }
        main.leave(token);
        pool.shutdown();
        pool.awaitTermination(60, TimeUnit.SECONDS);
    }

    /** Of 300 executions, ten work longer and ten others sleep. */
    static void tail() throws InterruptedException {
        workFor(300);
        for (int i = 0; i < 300; i++) {
            try (Timer timer = Ops.timed(OUTER)) {
                middle();
                if (i % 30 == 10) {
                    Ops.run(INNER, () -> workFor(20));
                } else if (i % 30 == 20) {
                    Thread.sleep(20);
                }
            }
        }
    }

    public static void main(String[] cases) throws Exception {
        for (String name : cases) {
            switch (name) {
                case "nesting":
                    nesting();
                    break;
                case "executors":
                    executors();
                    break;
                case "strangers":
                    strangers();
                    break;
                case "shares":
                    shares();
                    break;
                case "timed":
                    timed();
                    break;
                case "tail":
                    tail();
                    break;
                case "virtual":
                    virtual();
                    break;
                case "work":
                    Ops.run(OUTER, () -> workFor(700));
                    break;
                case "ready":
                    System.out.println("ready");
                    break;
                case "input":
                    new Scanner(System.in).hasNext();
                    break;
                case "why":
                    System.out.println(Ops.whyUnavailable().orElse("available"));
                    break;
                case "forever":
                    Ops.run(OUTER, () -> workFor(120_000));
                    break;
                case "counts":
                    for (int i = 0; i < 1000; i++) {
                        Ops.count(OUTER, 3);
                    }
                    break;
                default: throw new IllegalArgumentException(name);
            }
        }
    }
}
