/* The faulty delegate on a troublesome device. These options come on top of its own.
 *
 * lock        a file that only one process at a time can hold; creation fails in the others
 * most_loads  creation fails once the file `loads` has grown to this many bytes
 * applied     a file that grows by a byte each time the delegate is applied
 * when_applied
 *     crash   SIGSEGV, before TFLite has prepared any node
 *     log     prints without end
 *     reset   kills the process group whose id is in the file `group`, as a reset of the board would
 * size        `when_applied` concerns only models whose first tensor has this many elements */
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#define tflite_plugin_create_delegate create_faulty_delegate
#include "faulty_delegate.c"
#undef tflite_plugin_create_delegate

enum { LOCK, MOST_LOADS, APPLIED, WHEN_APPLIED, GROUP, SIZE, OPTION_COUNT };
static const char *const KEYS[OPTION_COUNT] = {
  "lock", "most_loads", "applied", "when_applied", "group", "size",
};
static const char *given[OPTION_COUNT];

static Status apply_on_device(Context *context, Delegate *delegate) {
  if (given[APPLIED]) count_load(given[APPLIED]);
  bool is_meant = !given[SIZE] || element_count(context->tensors) == (size_t)atol(given[SIZE]);
  const char *event = is_meant && given[WHEN_APPLIED] ? given[WHEN_APPLIED] : "";
  if (!strcmp(event, "crash")) crash("apply");
  while (!strcmp(event, "log")) fprintf(stderr, "%4000s\n", "faulty delegate: still here");
  int group;
  if (!strcmp(event, "reset") && fscanf(fopen(given[GROUP], "r"), "%d", &group) == 1) {
    killpg(group, SIGKILL);
    hang();
  }
  return apply(context, delegate);
}

Delegate *tflite_plugin_create_delegate(char **keys, char **values, size_t count,
                                        void (*report)(const char *)) {
  char *other_keys[count + 1], *other_values[count + 1];
  size_t others = 0;
  struct stat loads = {0};
  for (size_t i = 0; i < count; i++) {
    int option = 0;
    while (option < OPTION_COUNT && strcmp(keys[i], KEYS[option])) option++;
    if (option < OPTION_COUNT) given[option] = strdup(values[i]);
    else other_keys[others] = keys[i], other_values[others++] = values[i];
    if (!strcmp(keys[i], "loads")) stat(values[i], &loads);
  }
  bool is_busy = given[LOCK] && flock(open(given[LOCK], O_RDWR | O_CREAT, 0600), LOCK_EX | LOCK_NB);
  if (is_busy || (given[MOST_LOADS] && loads.st_size >= atol(given[MOST_LOADS]))) {
    report("faulty delegate: cannot open the device");
    return NULL;
  }
  Delegate *delegate = create_faulty_delegate(other_keys, other_values, others, report);
  if (delegate) delegate->apply = apply_on_device;
  return delegate;
}
