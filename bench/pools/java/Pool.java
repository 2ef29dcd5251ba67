import java.util.concurrent.ExecutorService;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;

/** One kind of Java pool. A process has one open at a time. */
abstract class Pool {
    ExecutorService executor;

    abstract void open(int workers, int queue, boolean blocks);

    /** Starts the threads of a pool that would start them on demand. */
    void prestart() {}

    /** Returns false if the pool is full, at no cost of an exception. */
    boolean offer(Runnable task) {
        executor.execute(task);
        return true;
    }

    void close() throws InterruptedException {
        executor.shutdown();
        if (!executor.awaitTermination(1, TimeUnit.MINUTES))
            throw new IllegalStateException("the pool did not end");
    }

    /** A thread that submits. A bounded pool's handler reports a refusal to it. */
    static final class Producer extends Thread {
        private boolean refused;

        Producer(Runnable body) {
            super(body);
        }

        static void noteRefusal() {
            if (!(currentThread() instanceof Producer producer))
                throw new RejectedExecutionException();
            producer.refused = true;
        }

        static boolean takeRefusal() {
            Producer self = (Producer) currentThread();
            if (!self.refused)
                return false;
            self.refused = false;
            return true;
        }
    }
}
