#ifndef TPOOL_CGROUP_H
#define TPOOL_CGROUP_H

/* The tightest CPU quota of a process's cgroup and its ancestors, v1 or v2, rounded up; 0 if there
 * is none. The files are in the formats of /proc/self/cgroup and /proc/self/mountinfo. */
unsigned tpool__cgroup_cpus(const char *cgroup_file, const char *mountinfo_file);

#endif
