import java.util.logging.Level;
import java.util.logging.Logger;
import org.jboss.threads.EnhancedQueueExecutor;

/** JBoss's EnhancedQueueExecutor, with a bounded queue. */
final class JBossPool extends Pool {
    static {
        // The library announces its version otherwise.
        Logger.getLogger("").setLevel(Level.WARNING);
    }

    @Override
    void open(int workers, int queue, boolean blocks) {
        executor = new EnhancedQueueExecutor.Builder()
            .setCorePoolSize(workers)
            .setMaximumPoolSize(workers)
            .setMaximumQueueSize(queue)
            .setHandoffExecutor(task -> Producer.noteRefusal())
            .setRegisterMBean(false)
            .build();
    }

    @Override
    void prestart() {
        ((EnhancedQueueExecutor) executor).prestartAllCoreThreads();
    }

    @Override
    boolean offer(Runnable task) {
        executor.execute(task);
        return !Producer.takeRefusal();
    }
}
