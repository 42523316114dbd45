/* launch CGROUP_PROCS|- COMMAND...
 * Runs a command, in a cgroup if one is given, and then prints what it cost as a line of JSON.
 * Started straight from Python, the command would inherit Python's peak RSS as its own. */
#include <err.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "driver.h"

extern char** environ;

static double in_seconds(struct timeval time) {
  return (double)time.tv_sec + 1e-6 * (double)time.tv_usec;
}

int main(int argc, char** argv) {
  if (argc < 3) errx(2, "usage: launch CGROUP_PROCS|- COMMAND...");
  if (strcmp(argv[1], "-") != 0) {
    FILE* members = fopen(argv[1], "w");
    if (!members || fprintf(members, "%d\n", getpid()) < 0 || fclose(members))
      err(1, "%s", argv[1]);
  }
  pid_t child;
  int status;
  struct rusage usage;
  const double start = now();
  const int failure = posix_spawnp(&child, argv[2], NULL, NULL, argv + 2, environ);
  if (failure) errx(1, "%s: %s", argv[2], strerror(failure));
  if (wait4(child, &status, 0, &usage) < 0) err(1, "wait4");
  const double seconds = now() - start;
  if (WIFSIGNALED(status)) errx(1, "%s: %s", argv[2], strsignal(WTERMSIG(status)));
  printf("{\"seconds\": %.9f, \"cpu_seconds\": %.6f, \"peak_rss\": %ld}\n", seconds,
         in_seconds(usage.ru_utime) + in_seconds(usage.ru_stime), usage.ru_maxrss * 1024);
  return WEXITSTATUS(status);
}
