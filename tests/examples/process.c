#include "process.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "common/clock.h"

enum {
    EXIT_NOT_STARTED = 127,
    EXIT_SIGNALLED = 128
};

/* Keeps every process reachable, so that the leak checker does not count them. */
static struct process *processes;

static bool find_program(const char *name, char path[static PATH_MAX])
{
    const char *search_path = getenv("PATH");
    char *folders;
    cr_assert_geq(asprintf(&folders, "%s:%s:/usr/sbin", BUILD_DIR, search_path ? search_path : ""),
                  0);
    bool found = false;
    for (char *rest = folders; rest && !found;) {
        snprintf(path, PATH_MAX, "%s/%s", strsep(&rest, ":"), name);
        found = access(path, X_OK) == 0;
    }
    free(folders);
    return found;
}

bool program_exists(const char *name)
{
    char path[PATH_MAX];
    return find_program(name, path);
}

static int memory_file(const char *content, size_t size)
{
    int fd = memfd_create("stream", MFD_CLOEXEC);
    cr_assert_geq(fd, 0);
    cr_assert_eq(pwrite(fd, content, size, 0), (ssize_t)size);
    return fd;
}

static struct capture new_capture(void)
{
    struct capture capture = {.fd = memory_file("", 0)};
    /* Without it, two threads that write at once can land on the same offset. */
    cr_assert_eq(fcntl(capture.fd, F_SETFL, O_APPEND), 0);
    return capture;
}

static void update_capture(struct capture *capture)
{
    struct stat file;
    if (fstat(capture->fd, &file) != 0)
        cr_assert_fail("cannot measure a program's output");
    size_t size = (size_t)file.st_size;
    if (capture->text && size == capture->size)
        return;
    char *text = realloc(capture->text, size + 1);
    if (!text)
        abort();
    capture->text = text;
    size_t fresh = size - capture->size;
    cr_assert_eq(pread(capture->fd, text + capture->size, fresh, (off_t)capture->size),
                 (ssize_t)fresh);
    text[size] = '\0';
    capture->size = size;
}

static int open_output(const char *path, const struct capture *capture)
{
    int fd = path ? open(path, O_WRONLY | O_NOCTTY) : dup(capture->fd);
    cr_assert_geq(fd, 0);
    return fd;
}

/* Runs between fork and exec, so it makes only system calls. */
static _Noreturn void become_program(const char *path, const struct launch *launch,
                                     const int streams[3], pid_t parent)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGPIPE, SIG_DFL);
    bool ready = prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent;
    for (int fd = 0; fd < 3; fd++)
        ready = ready && dup2(streams[fd], fd) == fd;
    closefrom(3);
    struct rlimit limit = {launch->descriptor_limit, launch->descriptor_limit};
    if (ready && (launch->descriptor_limit == 0 || setrlimit(RLIMIT_NOFILE, &limit) == 0))
        execv(path, (char *const *)launch->argv);
    _exit(EXIT_NOT_STARTED);
}

struct process *process_start(const struct launch *launch)
{
    char path[PATH_MAX];
    cr_assert(find_program(launch->argv[0], path), "%s is missing", launch->argv[0]);
    struct process *process = malloc(sizeof *process);
    if (!process)
        abort();
    *process = (struct process){.name = launch->argv[0], .next = processes};
    processes = process;
    process->out = new_capture();
    process->err = new_capture();

    const char *input = launch->input ? launch->input : "";
    int streams[3] = {
        memory_file(input, launch->input_size ? launch->input_size : strlen(input)),
        open_output(launch->stdout_path, &process->out),
        open_output(launch->stderr_path, &process->err),
    };
    pid_t parent = getpid();
    process->pid = fork();
    if (process->pid == 0)
        become_program(path, launch, streams, parent);
    cr_assert_gt(process->pid, 0, "cannot start %s", process->name);
    for (size_t i = 0; i < 3; i++)
        close(streams[i]);
    process_running(process);
    return process;
}

bool process_running(struct process *process)
{
    int status;
    if (!process->ended && waitpid(process->pid, &status, WNOHANG) == process->pid) {
        process->ended = true;
        process->status =
            WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_SIGNALLED + WTERMSIG(status);
    }
    update_capture(&process->out);
    update_capture(&process->err);
    return !process->ended;
}

static void fail_showing_output(const struct process *process, const char *problem,
                                const char *detail)
{
    cr_assert_fail("%s %s%s\n--- output\n%.4000s\n--- errors\n%.8000s", process->name, problem,
                   detail, process->out.text, process->err.text);
}

void process_await_text(struct process *process, const char *text)
{
    for (int64_t deadline = clock_after(PATIENCE);; nap(MILLISECOND)) {
        bool running = process_running(process);
        if (strstr(process->out.text, text) || strstr(process->err.text, text))
            return;
        if (!running || clock_now() > deadline)
            fail_showing_output(process, "never wrote: ", text);
    }
}

struct process *process_await_listening(struct process *process)
{
    process_await_text(process, "listening on ");
    const char *line = strstr(process->out.text, "listening on ");
    const char *colon = line ? memrchr(line, ':', strcspn(line, "\n")) : NULL;
    process->port = colon ? (unsigned)strtoul(colon + 1, NULL, 10) : 0;
    if (process->port == 0)
        fail_showing_output(process, "named no port", "");
    return process;
}

struct process *process_finish(struct process *process)
{
    for (int64_t deadline = clock_after(2 * PATIENCE); process_running(process); nap(MILLISECOND))
        if (clock_now() > deadline)
            fail_showing_output(process, "did not end", "");
    if (strstr(process->err.text, "Sanitizer") || strstr(process->err.text, "runtime error:"))
        fail_showing_output(process, "has a sanitizer's report", "");
    return process;
}

void process_signal(struct process *process, int signal_number)
{
    if (!process_running(process))
        fail_showing_output(process, "had already ended with status ",
                            DECIMAL((uint64_t)process->status));
    cr_assert_eq(kill(process->pid, signal_number), 0);
}

int process_stop(struct process *process, int signal_number)
{
    process_signal(process, signal_number);
    return process_finish(process)->status;
}

int64_t process_cpu_time(const struct process *process)
{
    clockid_t clock;
    struct timespec used = {0};
    cr_assert(clock_getcpuclockid(process->pid, &clock) == 0 && clock_gettime(clock, &used) == 0);
    return used.tv_sec * SECOND + used.tv_nsec;
}

static size_t count_proc_entries(const struct process *process, const char *folder)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", (int)process->pid, folder);
    DIR *entries = opendir(path);
    if (!entries) {
        fail_showing_output(process, "has no ", path);
        return 0;
    }
    size_t count = 0;
    for (const struct dirent *entry; (entry = readdir(entries));)
        count += entry->d_name[0] != '.';
    closedir(entries);
    return count;
}

size_t process_thread_count(const struct process *process)
{
    return count_proc_entries(process, "task");
}

size_t process_descriptor_count(const struct process *process)
{
    return count_proc_entries(process, "fd");
}

void assert_exit(struct process *process, int expected, const char *file, int line)
{
    if (process_finish(process)->status == expected)
        return;
    char detail[256];
    snprintf(detail, sizeof detail, "%d, not %d (%s:%d)", process->status, expected, file, line);
    fail_showing_output(process, "ended with status ", detail);
}

void assert_contains(const char *text, const char *part, const char *file, int line)
{
    cr_assert_not_null(strstr(text, part), "%s:%d: no \"%s\" in:\n%.4000s", file, line, part, text);
}

size_t count_occurrences(const char *text, const char *part)
{
    size_t count = 0;
    for (; (text = strstr(text, part)); text += strlen(part))
        count++;
    return count;
}

const char *format_decimal(char buffer[static 24], uint64_t number)
{
    snprintf(buffer, 24, "%" PRIu64, number);
    return buffer;
}
