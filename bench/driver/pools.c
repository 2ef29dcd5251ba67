#include "driver/driver.h"

#define JDK "default-jdk-headless"

const struct pool pools[POOLS] = {
    [LIBTPOOL] = {"libtpool", .runner = "run-libtpool"},
    [LIBTPOOL_SHARED] = {"libtpool.so", .runner = "run-libtpool-shared"},
    [LIBTPOOL_PLAIN] = {"libtpool-plain", .runner = "run-libtpool"},
    [LIBTPOOL_SMALL] = {"libtpool-1000", .runner = "run-libtpool"},
    [IDEAL] = {"perfect", .runner = "run-ideal"},
    [TEXTBOOK] = {"textbook", .runner = "run-textbook"},
    [GLIB] = {"GLib", "run-glib", .packages = "libglib2.0-dev"},
    [LIBUV] = {"libuv", "run-libuv", .packages = "libuv1-dev"},
    [TBB] = {"oneTBB", "run-tbb", .packages = "g++ libtbb-dev"},
    [ASIO] = {"Asio", "run-asio", .packages = "g++ libboost-dev"},
    [TPE_LINKED] = {"TPE-linked", "java/Runner.class", JDK, "JdkPools$Linked"},
    [TPE_ARRAY] = {"TPE-array", "java/Runner.class", JDK, "JdkPools$Array"},
    [FORK_JOIN] = {"ForkJoinPool", "java/Runner.class", JDK, "JdkPools$ForkJoin"},
    [JBOSS] = {"JBoss", "java/JBossPool.class", JDK " libjboss-threads-java", "JBossPool"},
    [SCHEDULED] = {"ScheduledTPE", "java/Runner.class", JDK, "JdkPools$Scheduled"},
};
