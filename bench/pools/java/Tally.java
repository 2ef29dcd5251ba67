import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.concurrent.locks.LockSupport;

/** Counts the tasks that ran, in one cache line for each thread, as tally.c does. */
final class Tally {
    private static final int SLOTS = 2048;
    private static final int STRIDE = 16;
    private static final long PATIENCE = 10_000_000_000L;
    private static final long[] CELLS = new long[(SLOTS + 1) * STRIDE];
    private static final VarHandle CELL = MethodHandles.arrayElementVarHandle(long[].class);

    /** One object serves for every task, which spares Java an allocation for each. */
    static final Runnable TASK = Tally::count;

    static long steps;
    private static long atReset;

    static long scramble(long state) {
        return (state ^ (state >>> 29)) * 6364136223846793005L + 1;
    }

    static void count() {
        // Threads are numbered in order, so those alive together have different slots.
        int slot = ((int) Thread.currentThread().getId() % SLOTS + 1) * STRIDE;
        if (steps > 0) {
            long state = CELLS[slot + 1];
            for (int step = (int) steps; step > 0; step--)
                state = scramble(state);
            CELLS[slot + 1] = state;
        }
        CELL.setRelease(CELLS, slot, CELLS[slot] + 1);
    }

    private static long ran() {
        long total = -atReset;
        for (int slot = STRIDE; slot < CELLS.length; slot += STRIDE)
            total += (long) CELL.getAcquire(CELLS, slot);
        return total;
    }

    static void reset() {
        atReset += ran();
    }

    static void await(long count) {
        long nap = 20_000, progressed = System.nanoTime(), ran = ran();
        while (ran < count) {
            LockSupport.parkNanos(nap);
            long before = ran, time = System.nanoTime();
            ran = ran();
            if (ran > before) {
                nap = (time - progressed) * (count - ran) / (ran - before) / 2;
                nap = Math.max(20_000, Math.min(nap, 5_000_000));
                progressed = time;
            }
            Runner.require(time - progressed < PATIENCE, "a task was lost");
        }
        Runner.require(ran == count, "a task ran twice");
    }
}
