// Preloaded into a process, this notes each sync and rename that succeeds in the file $SYNC_LOG.
// While the file $SYNC_SKIP exists, syncs return at once.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void note(const char *call, const char *path) {
  int log = open(getenv("SYNC_LOG"), O_WRONLY | O_APPEND | O_CLOEXEC);
  dprintf(log, "%s %s\n", call, path);
  close(log);
}

static int noted_sync(const char *name, int descriptor) {
  if (access(getenv("SYNC_SKIP"), F_OK) == 0) return 0;
  if (((int (*)(int))dlsym(RTLD_NEXT, name))(descriptor) != 0) return -1;
  char link[64], path[PATH_MAX] = {0};
  snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
  if (readlink(link, path, sizeof path - 1) > 0) note("sync", path);
  return 0;
}

int fsync(int descriptor) { return noted_sync("fsync", descriptor); }

int fdatasync(int descriptor) { return noted_sync("fdatasync", descriptor); }

int rename(const char *from, const char *to) {
  if (renameat(AT_FDCWD, from, AT_FDCWD, to) != 0) return -1;
  note("rename", to);
  return 0;
}
