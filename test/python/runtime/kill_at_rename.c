// Preloaded, it kills the process at the rename that KILL_AT_RENAME counts to.

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

int rename(const char *from, const char *to) {
  static long count;
  const char *limit = getenv("KILL_AT_RENAME");
  if (limit && ++count == strtol(limit, NULL, 10))
    raise(SIGKILL);
  return renameat(AT_FDCWD, from, AT_FDCWD, to);
}
