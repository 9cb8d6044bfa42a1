/* Runs models on a board, through the board's own TFLite library. It has no logic: the PC sends
 * each step, and protocol.py is the other end. Numbers are little-endian on both sides.
 *
 *   agent keep            answers each byte with one, and ends when the PC falls silent
 *   agent serve SECONDS   takes steps in a child, and tells how that died if it does */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tflite_abi.h"

/* As in protocol.py and workers/trace.py. */
enum { OPEN, HOLD, STORE, LOAD, SIGNATURE, RESIZE, ALLOCATE, WRITE, CARRY, INVOKE, READ, FREE,
       CHECK_SHAPES, MEASURE, TIME, TIME_NODES, END, EXIT };
enum { DONE, RAISED, PLAN, VALUE, NUMBERS, TEXT };
enum { DATA, BEAT, DIED };
enum { AT_LOAD, AT_MAKE, AT_COMPILE, AT_PREPARE, AT_INVOKE, AT_RELEASE, AT_CHECK, AT_EXIT };
enum { WITH_DELEGATE = 1, WITH_DEFAULT = 2 };
enum { INPUT, FILL, FILL_IF_DELEGATED };

enum { SLOTS = 4, SUBGRAPHS = 4096, KEPT_MODELS = 3, MOST_TIMES = 4096, SILENT_SECONDS = 20 };
enum { LOG_END = 8192, LARGEST_LOG = 1 << 21 };

/* What the parent needs to know of its child, in memory that they share. */
static volatile struct { uint32_t stage, in_tflite, invoke, entered; } *state;
static const char *folder;
static int log_file;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

static bool write_all(int file, const void *data, size_t size) {
  for (ssize_t done; size; size -= done, data = (const char *)data + done)
    if ((done = write(file, data, size)) < 0 && (done = 0, errno != EINTR)) return false;
  return true;
}

static size_t take_log(char *text, size_t most) {
  off_t size = lseek(log_file, 0, SEEK_END);
  if (size <= 0) return 0;
  ssize_t got = pread(log_file, text, most, (size_t)size > most ? size - (off_t)most : 0);
  return ftruncate(log_file, 0) || got < 0 ? 0 : got;
}

/* The child's channel. */

static FILE *from_pc, *to_pc;

static void get(void *data, size_t size) {
  if (size && fread(data, 1, size, from_pc) != size) _exit(0);
}

static uint32_t number(void) {
  uint32_t value;
  get(&value, sizeof value);
  return value;
}

static uint64_t length(void) {
  uint64_t value;
  get(&value, sizeof value);
  return value;
}

static char *text(void) {
  uint32_t size = number();
  char *found = calloc(1, size + 1);
  get(found, size);
  return found;
}

/* Passes over the bytes if `file` is -1. */
static bool pass_on(int file, uint64_t size) {
  static char block[1 << 16];
  bool is_written = true;
  for (size_t part; size; size -= part) {
    get(block, part = size < sizeof block ? size : sizeof block);
    is_written = is_written && (file < 0 || write_all(file, block, part));
  }
  return is_written;
}

static void put(uint32_t value) { fwrite(&value, sizeof value, 1, to_pc); }

static void put_bytes(const void *data, uint64_t size) {
  fwrite(&size, sizeof size, 1, to_pc);
  if (size) fwrite(data, 1, size, to_pc);
}

static void put_text(const char *words) { put(TEXT), put_bytes(words, strlen(words)); }
static void put_ints(const Ints *list) { put_bytes(list ? list->at : NULL, list ? 4 * list->size : 0); }
static void put_numbers(const double *values, size_t count) { put(NUMBERS), put_bytes(values, 8 * count); }

/* After an error, a request's other steps are read and not taken. */

static bool has_failed;
static char reported[LOG_END];

static void report(void *unused, const char *format, va_list arguments) {
  size_t used = strlen(reported);
  vsnprintf(reported + used, sizeof reported - used, format, arguments);
  if ((used = strlen(reported)) + 1 < sizeof reported) strcpy(reported + used, "\n");
}

static void say(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  report(NULL, format, arguments);
  va_end(arguments);
}

static void say_plainly(const char *message) { say("%s", message); }

static bool must(bool holds) {
  if (!holds && !has_failed) {
    put(RAISED), put(state->stage), put_bytes(reported, strlen(reported));
    has_failed = true, reported[0] = 0;
  }
  return holds;
}

static void enter(uint32_t stage, bool in_tflite) {
  state->stage = stage, state->in_tflite = in_tflite, state->entered++;
}

/* TFLite's C API. */

typedef const Kernel *(*FindBuiltin)(void *, int, int);
typedef const Kernel *(*FindCustom)(void *, const char *, int);
#define API(X)                                                                       \
  X(const char *, Version, void)                                                     \
  X(void *, ModelCreateWithErrorReporter, const void *, size_t, void *, void *)      \
  X(void, ModelDelete, void *)                                                       \
  X(void *, InterpreterOptionsCreate, void)                                          \
  X(void, InterpreterOptionsDelete, void *)                                          \
  X(void, InterpreterOptionsSetNumThreads, void *, int)                              \
  X(void, InterpreterOptionsAddDelegate, void *, Delegate *)                         \
  X(void, InterpreterOptionsSetErrorReporter, void *, void *, void *)                \
  X(void, InterpreterOptionsSetOpResolver, void *, FindBuiltin, FindCustom, void *)  \
  X(void *, InterpreterCreate, void *, void *)                                       \
  X(void, InterpreterDelete, void *)                                                 \
  X(int, InterpreterModifyGraphWithDelegate, void *, Delegate *)                     \
  X(int, InterpreterGetInputTensorCount, void *)                                     \
  X(Tensor *, InterpreterGetInputTensor, void *, int)                                \
  X(Tensor *, InterpreterGetTensor, void *, int)                                     \
  X(int, InterpreterResizeInputTensor, void *, int, const int *, int)                \
  X(int, InterpreterAllocateTensors, void *)                                         \
  X(int, InterpreterInvoke, void *)
/* Only a model with several signatures needs these. */
#define SIGNATURE_API(X)                                                             \
  X(void *, InterpreterGetSignatureRunner, void *, const char *)                     \
  X(void, SignatureRunnerDelete, void *)                                             \
  X(size_t, SignatureRunnerGetInputCount, void *)                                    \
  X(const char *, SignatureRunnerGetInputName, void *, int)                          \
  X(Tensor *, SignatureRunnerGetInputTensor, void *, const char *)                   \
  X(Tensor *, SignatureRunnerGetOutputTensor, void *, const char *)                  \
  X(int, SignatureRunnerResizeInputTensor, void *, const char *, const int *, int)   \
  X(int, SignatureRunnerAllocateTensors, void *)                                     \
  X(int, SignatureRunnerInvoke, void *)
#define DECLARE(result, name, ...) static result (*name)(__VA_ARGS__);
API(DECLARE) SIGNATURE_API(DECLARE)

static Delegate *delegate;
static void (*destroy_delegate)(Delegate *);

static void *symbol(void *library, const char *name) {
  void *found = dlsym(library, name);
  if (!found && !has_failed) say("it lacks the symbol %s", name);
  must(found);
  return found;
}

static void *library_at(const char *path) {
  void *library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
  if (!library) say("%s", dlerror());
  must(library);
  return library;
}

/* Of a C++ function that gives a std::string, which keeps a short text in itself. */
static void put_string_from(void *library, const char *name) {
  typedef struct { char *data; size_t size; char own[16]; } String;
  String (*function)(void) = dlsym(library, name);
  String found = function ? function() : (String){0};
  put_text(found.size < sizeof found.own ? found.own : found.data);
}

static int ask_compute_library(struct dl_phdr_info *loaded, size_t size, void *unused) {
  if (!strstr(loaded->dlpi_name, "libarm_compute.so")) return 0;
  void *library = dlopen(loaded->dlpi_name, RTLD_LAZY | RTLD_NOLOAD);
  return put_string_from(library, "_ZN11arm_compute17build_informationB5cxx11Ev"), 1;
}

/* Each text that it gives tells the PC that one more part has loaded. */
static void open_libraries(void) {
  char *runtime = text(), *path = text();
  uint32_t count = number();
  char *keys[count + 1], *values[count + 1];
  for (uint32_t n = 0; n < count; n++) keys[n] = text(), values[n] = text();
  enter(AT_LOAD, false);
  void *library = library_at(runtime);
#define FIND(result, name, ...) if (!has_failed) name = symbol(library, "TfLite" #name);
#define LOOK_FOR(result, name, ...) name = dlsym(library, "TfLite" #name);
  API(FIND)
  if (has_failed) return;
  SIGNATURE_API(LOOK_FOR)
  put_text(Version());
  if (!*path || !(library = library_at(path))) return;
  Delegate *(*create)(char **, char **, size_t, void *) = symbol(library, "tflite_plugin_create_delegate");
  destroy_delegate = symbol(library, "tflite_plugin_destroy_delegate");
  if (has_failed) return;
  put_string_from(library, "_ZN5armnn10GetVersionB5cxx11Ev");
  if (must((delegate = create(keys, values, count, say_plainly)))) dl_iterate_phdr(ask_compute_library, NULL);
}

/* Models. The user's own files are kept in the folder, and others copy their weights from one. */

static int held = -1;

static void forget_old_models(void) {
  for (;;) {
    char oldest[256] = "";
    struct stat status;
    double least = 1e30;
    int count = 0;
    DIR *listing = opendir(".");
    for (struct dirent *entry; listing && (entry = readdir(listing));)
      if (!strncmp(entry->d_name, "model-", 6) && !stat(entry->d_name, &status)) {
        double time = status.st_mtim.tv_sec + status.st_mtim.tv_nsec * 1e-9;
        if (count++, time < least) least = time, snprintf(oldest, sizeof oldest, "%s", entry->d_name);
      }
    if (listing) closedir(listing);
    if (count < KEPT_MODELS || unlink(oldest)) return;
  }
}

static void hold(bool is_sent) {
  char *name = text(), partial[32];
  if (held >= 0) close(held);
  if (is_sent) {
    forget_old_models();
    snprintf(partial, sizeof partial, "partial-%d", (int)getpid());
    held = open(partial, O_RDWR | O_CREAT | O_TRUNC, 0600);
    if (!pass_on(held, length()) || held < 0 || rename(partial, name))
      say("%s", strerror(errno)), unlink(partial), must(false);
  } else {
    must((held = open(name, O_RDONLY)) >= 0);
  }
  free(name);
}

typedef struct { void *runner; char *output; int index; } Signature;
typedef struct {
  char *bytes;
  size_t size;
  void *model, *interpreter;
  Delegate probe, strict_probe;
  bool is_plain, is_probed, is_delegated;
  Signature *signatures;
  /* The plan of each subgraph that was offered. */
  struct Entry { Node *node; Kernel *kernel; int offer; Status (*invoke)(Context *, Node *); double spent; } *plan;
  int plan_size, offers;
} Slot;
static Slot slots[SLOTS];
/* Time in native code since it was last asked for, in seconds. */
static double spent;

static void receive_model(Slot *slot) {
  slot->size = length();
  uint32_t parts = number();
  int access = PROT_READ | PROT_WRITE, flags = MAP_PRIVATE | (parts ? MAP_ANONYMOUS : 0);
  slot->bytes = mmap(NULL, slot->size, access, flags, parts ? -1 : held, 0);
  if (slot->bytes == MAP_FAILED) perror("delegate-check's agent"), abort();
  for (char *next = slot->bytes; parts--;) {
    uint64_t size = length(), offset = length();
    if (offset == UINT64_MAX) get(next, size);
    for (ssize_t done = 0, got; offset != UINT64_MAX && (uint64_t)done < size; done += got)
      if ((got = pread(held, next + done, size - done, offset + done)) <= 0) abort();
    next += size;
  }
}

/* The C API cannot switch its default delegate off, but a resolver of our own has none. Its
 * kernels are TFLite's, copied from an interpreter that is never allocated. */

static Kernel *kernels;
static int kernel_count;
static bool lacks_kernel, has_collected;

static const Kernel *known_kernel(int code, const char *name, int version) {
  for (const Kernel *k = kernels; k < kernels + kernel_count; k++)
    if (k->code == code && k->version == version && (code != OP_CUSTOM || !strcmp(k->name, name))) return k;
  return NULL;
}

static const Kernel *find(int code, const char *name, int version) {
  static const Kernel of_no_node;
  const Kernel *found = known_kernel(code, name, version);
  lacks_kernel |= !found;
  return found ? found : has_collected ? &of_no_node : NULL;
}

static const Kernel *find_builtin(void *unused, int code, int version) { return find(code, "", version); }
static const Kernel *find_custom(void *unused, const char *name, int version) { return find(OP_CUSTOM, name, version); }

static Status collect_kernels(Context *context, Delegate *unused) {
  Ints *plan;
  Node *node;
  Kernel *kernel;
  if (context->get_plan(context, &plan) != OK) return FAILED;
  for (int i = 0; i < plan->size && context->get_node(context, plan->at[i], &node, &kernel) == OK; i++)
    if (!known_kernel(kernel->code, kernel->name, kernel->version)) {
      kernels = realloc(kernels, (kernel_count + 1) * sizeof(Kernel));
      kernels[kernel_count] = *kernel;
      kernels[kernel_count++].name = kernel->name ? strdup(kernel->name) : NULL;
    }
  return OK;
}

static void *new_interpreter(void *model, Delegate *applied, int threads, bool with_default) {
  void *options = InterpreterOptionsCreate();
  InterpreterOptionsSetErrorReporter(options, report, NULL);
  if (threads) InterpreterOptionsSetNumThreads(options, threads);
  if (applied) InterpreterOptionsAddDelegate(options, applied);
  if (!with_default) InterpreterOptionsSetOpResolver(options, find_builtin, find_custom, NULL);
  void *interpreter = InterpreterCreate(model, options);
  InterpreterOptionsDelete(options);
  return interpreter;
}

/* TFLite offers a subgraph with the first of these names to no delegate. */
static void rename_subgraphs(Slot *slot, const char *old, const char *new) {
  for (char *at = slot->bytes; (at = memmem(at, slot->bytes + slot->size - at, old, strlen(old)));)
    memcpy(at, new, strlen(new));
}

static bool collect(Slot *slot) {
  Delegate collector = {.apply = collect_kernels, .flags = ALLOW_DYNAMIC_TENSORS};
  rename_subgraphs(slot, "VALIDATION:", "VALIDATI0N;");
  void *interpreter = new_interpreter(slot->model, &collector, 1, true);
  if (interpreter) InterpreterDelete(interpreter);
  rename_subgraphs(slot, "VALIDATI0N;", "VALIDATION:");
  return interpreter;
}

static void load(Slot *slot) {
  uint32_t flags = number(), threads = number();
  receive_model(slot);
  if (has_failed) return;
  bool with_default = flags & WITH_DEFAULT;
  Delegate *applied = flags & WITH_DELEGATE ? delegate : NULL;
  enter(AT_PREPARE, slot->is_plain = !flags);
  double began = now();
  if (!must((slot->model = ModelCreateWithErrorReporter(slot->bytes, slot->size, report, NULL)))) return;
  lacks_kernel = has_collected = false;
  size_t said = strlen(reported);
  slot->interpreter = new_interpreter(slot->model, applied, threads, with_default);
  if (lacks_kernel) {
    if (slot->interpreter) InterpreterDelete(slot->interpreter);
    reported[said] = 0, slot->interpreter = NULL;
    if (!must(has_collected = collect(slot))) return;
    began = now();
    slot->interpreter = new_interpreter(slot->model, applied, threads, false);
  }
  spent += now() - began;
  must(slot->interpreter);
}

static void release(Slot *slot) {
  if (!slot->bytes) return;
  enter(AT_RELEASE, slot->is_plain);
  for (int n = 0; slot->signatures && n < SUBGRAPHS; n++)
    if (slot->signatures[n].runner) SignatureRunnerDelete(slot->signatures[n].runner), free(slot->signatures[n].output);
  if (slot->interpreter) InterpreterDelete(slot->interpreter);
  if (slot->model) ModelDelete(slot->model);
  munmap(slot->bytes, slot->size), free(slot->signatures), free(slot->plan);
  *slot = (Slot){0};
}

/* A delegate that claims nothing is the only one to see the execution plan. */
static Status read_plan(Context *context, Delegate *probe) {
  Slot *slot = probe->state;
  Ints *plan;
  Node *node;
  Kernel *kernel;
  if (slot->is_probed) return OK; /* TFLite applies it again after a resize. */
  if (context->get_plan(context, &plan) != OK) return FAILED;
  slot->plan = realloc(slot->plan, (slot->plan_size + plan->size + 1) * sizeof *slot->plan);
  int nodes = 0;
  put(PLAN), put(slot - slots), put(plan->size);
  for (int i = 0; i < plan->size; i++) {
    context->get_node(context, plan->at[i], &node, &kernel);
    slot->plan[slot->plan_size++] = (struct Entry){node, kernel, slot->offers};
    slot->is_delegated |= node->delegate != NULL;
    bool is_xnnpack = kernel->name && !strcmp(kernel->name, "TfLiteXNNPackDelegate");
    put(plan->at[i]), put(!node->delegate ? 0 : node->delegate != delegate && is_xnnpack ? 2 : 1);
    put_ints(node->inputs), put_ints(node->outputs);
    if (plan->at[i] >= nodes) nodes = plan->at[i] + 1;
  }
  /* The PC tells the subgraphs apart by the outputs of their nodes. */
  put(nodes);
  for (int i = 0; i < nodes; i++) context->get_node(context, i, &node, &kernel), put_ints(node->outputs);
  slot->offers++;
  return OK;
}

static Status accept(Context *context, Delegate *unused) { return OK; }

/* A signature gives its tensors only by name, but they lie in one array. */
static Tensor *tensor_of(Slot *slot, uint32_t subgraph, int index) {
  if (has_failed) return NULL;
  if (!subgraph) return InterpreterGetTensor(slot->interpreter, index);
  Signature *own = &slot->signatures[subgraph];
  return SignatureRunnerGetOutputTensor(own->runner, own->output) + (index - own->index);
}

static void name_signature(Slot *slot) {
  uint32_t subgraph = number(), index = number();
  char *key = text(), *output = text();
  if (!has_failed && (!InterpreterGetSignatureRunner || subgraph >= SUBGRAPHS))
    say("this TFLite library cannot run a second signature"), must(false);
  if (!has_failed) {
    if (!slot->signatures) slot->signatures = calloc(SUBGRAPHS, sizeof(Signature));
    Signature *own = &slot->signatures[subgraph];
    if (!own->runner) *own = (Signature){InterpreterGetSignatureRunner(slot->interpreter, key), strdup(output), index};
    must(own->runner);
  }
  free(key), free(output);
}

static void resize(Slot *slot) {
  uint32_t subgraph = number(), index = number(), rank = number();
  int shape[rank + 1];
  get(shape, 4 * rank);
  Tensor *wanted = tensor_of(slot, subgraph, index);
  if (!wanted) return;
  enter(AT_PREPARE, slot->is_plain);
  void *runner = subgraph ? slot->signatures[subgraph].runner : NULL;
  for (int n = 0; !runner && n < InterpreterGetInputTensorCount(slot->interpreter); n++)
    if (InterpreterGetInputTensor(slot->interpreter, n) == wanted)
      return (void)must(!InterpreterResizeInputTensor(slot->interpreter, n, shape, rank));
  for (size_t n = 0; runner && n < SignatureRunnerGetInputCount(runner); n++) {
    const char *name = SignatureRunnerGetInputName(runner, n);
    if (SignatureRunnerGetInputTensor(runner, name) == wanted)
      return (void)must(!SignatureRunnerResizeInputTensor(runner, name, shape, rank));
  }
}

static void allocate(Slot *slot) {
  uint32_t subgraph = number();
  if (has_failed) return;
  enter(AT_PREPARE, slot->is_plain);
  double began = now();
  if (!must(!InterpreterAllocateTensors(slot->interpreter))) return; /* It applies XNNPACK. */
  spent += now() - began;
  if (!slot->is_probed) {
    slot->probe = (Delegate){.state = slot, .apply = read_plan, .flags = ALLOW_DYNAMIC_TENSORS};
    bool is_read = !InterpreterModifyGraphWithDelegate(slot->interpreter, &slot->probe);
    slot->is_probed = true;
    if (!must(is_read && !InterpreterAllocateTensors(slot->interpreter))) return;
  }
  began = now();
  if (subgraph) must(!SignatureRunnerAllocateTensors(slot->signatures[subgraph].runner));
  spent += now() - began;
}

static bool is_written_by_delegate(const Slot *slot, int index) {
  for (const struct Entry *entry = slot->plan; entry < slot->plan + slot->plan_size; entry++)
    for (int i = 0; !entry->offer && entry->node->delegate && i < entry->node->outputs->size; i++)
      if (entry->node->outputs->at[i] == index) return true;
  return false;
}

static bool has_room(const Tensor *tensor, uint64_t size) { return tensor->data && tensor->bytes == size; }

static void write_tensor(Slot *slot) {
  uint32_t subgraph = number(), index = number(), role = number();
  uint64_t size = length();
  Tensor *tensor = tensor_of(slot, subgraph, index);
  bool is_wanted = tensor && (role != FILL_IF_DELEGATED || (!subgraph && is_written_by_delegate(slot, index)));
  if (is_wanted && has_room(tensor, size) && tensor->storage != CONSTANT) return get(tensor->data, size);
  pass_on(-1, size);
  if (tensor && role == INPUT) say("input %u has no room for its %llu bytes", index, (unsigned long long)size), must(false);
}

static void carry(Slot *slot) {
  uint32_t subgraph = number(), index = number(), from_subgraph = number(), from = number();
  Tensor *target = tensor_of(slot, subgraph, index), *source = tensor_of(slot, from_subgraph, from);
  if (target && must(source->data && has_room(target, source->bytes))) memmove(target->data, source->data, source->bytes);
}

static void invoke(Slot *slot, uint32_t subgraph) {
  if (has_failed) return;
  state->invoke++;
  enter(AT_INVOKE, !slot->is_delegated);
  double began = now();
  must(!(subgraph ? SignatureRunnerInvoke(slot->signatures[subgraph].runner) : InterpreterInvoke(slot->interpreter)));
  spent += now() - began;
}

static void read_tensor(Slot *slot) {
  uint32_t subgraph = number(), index = number();
  Tensor *tensor = tensor_of(slot, subgraph, index);
  if (!tensor) return;
  if (tensor->bytes && !tensor->data) return say("output %u has no data", index), (void)must(false);
  put(VALUE), put(tensor->type), put_ints(tensor->shape), put_bytes(tensor->data, tensor->bytes);
}

/* TFLite refuses a delegate that needs static shapes, if some are known only at run time. */
static void check_shapes(Slot *slot) {
  if (has_failed) return;
  slot->strict_probe = (Delegate){.apply = accept};
  put_numbers(&(double){InterpreterModifyGraphWithDelegate(slot->interpreter, &slot->strict_probe) != OK}, 1);
}

/* Measuring. */

static void put_file(const char *path) {
  static char content[1 << 18];
  ssize_t size = 0;
  int file = open(path, O_RDONLY);
  for (ssize_t got; (got = read(file, content + size, sizeof content - size)) > 0;) size += got;
  close(file);
  put(TEXT), put_bytes(content, size);
}

static void measure(void) {
  /* glibc's and Bionic's. Where a field is an int, a leak shows long before it overflows. */
#ifdef __ANDROID__
  typedef struct { size_t at[10]; } Heap;
#else
  typedef struct { unsigned at[10]; } Heap;
#endif
  Heap (*heap_of)(void) = dlsym(RTLD_DEFAULT, "mallinfo");
  Heap heap = heap_of ? heap_of() : (Heap){0};
  char *path = text();
  if (!has_failed) put_numbers((double[]){spent, (double)heap.at[4] + heap.at[7]}, 2), put_file(path);
  spent = 0, free(path);
}

static void time_invokes(Slot *slot) {
  static double times[MOST_TIMES];
  uint32_t subgraph = number(), count = 0;
  double end = now() + number() * 1e-3;
  do spent = 0, invoke(slot, subgraph), times[count++] = spent;
  while (!has_failed && now() < end && count < MOST_TIMES);
  if (!has_failed) put_numbers(times, count);
}

static Status timed_invoke(Context *context, Node *node) {
  static struct Entry *entry;
  /* Mostly it is the one after the last. */
  do entry = entry && entry >= slots->plan && entry + 1 < slots->plan + slots->plan_size ? entry + 1 : slots->plan;
  while (entry->node != node);
  struct Entry *own = entry;
  double began = now();
  Status status = own->invoke(context, node);
  own->spent = now() - began;
  return status;
}

/* Each node has a copy of its kernel's table, so this changes no other interpreter. */
static void time_nodes(uint32_t subgraph) {
  for (struct Entry *entry = slots->plan; entry < slots->plan + slots->plan_size; entry++)
    if (!entry->invoke && (entry->invoke = entry->kernel->invoke)) entry->kernel->invoke = timed_invoke;
  invoke(slots, subgraph);
  if (has_failed) return;
  put(NUMBERS), fwrite(&(uint64_t){8 * slots->plan_size}, 8, 1, to_pc);
  for (int n = 0; n < slots->plan_size; n++) fwrite(&slots->plan[n].spent, 8, 1, to_pc);
}

static void end_request(void) {
  uint32_t keeps_models = number(), most = number();
  for (int n = 0; n < SLOTS && !keeps_models; n++) release(&slots[n]);
  char *log = malloc(most);
  fflush(stdout);
  put(DONE), put_bytes(reported, strlen(reported)), put_bytes(log, take_log(log, most));
  free(log), fflush(to_pc);
  has_failed = false, reported[0] = 0, state->invoke = 0, spent = 0;
  enter(AT_MAKE, false);
}

static void take_steps(void) {
  for (;;) {
    uint32_t step = number();
    Slot *slot = &slots[number() % SLOTS];
    switch (step) {
      case OPEN: open_libraries(); break;
      case HOLD: case STORE: hold(step == STORE); break;
      case LOAD: load(slot); break;
      case SIGNATURE: name_signature(slot); break;
      case RESIZE: resize(slot); break;
      case ALLOCATE: allocate(slot); break;
      case WRITE: write_tensor(slot); break;
      case CARRY: carry(slot); break;
      case INVOKE: {
        uint32_t subgraph = number();
        for (uint32_t times = number(); times--;) invoke(slot, subgraph);
        break;
      }
      case READ: read_tensor(slot); break;
      case FREE: release(slot); break;
      case CHECK_SHAPES: check_shapes(slot); break;
      case MEASURE: measure(); break;
      case TIME: time_invokes(slot); break;
      case TIME_NODES: time_nodes(number()); break;
      case END: end_request(); break;
      default:
        for (int n = 0; n < SLOTS; n++) release(&slots[n]);
        enter(AT_EXIT, false);
        if (delegate) destroy_delegate(delegate);
        exit(0);
    }
  }
}

/* The parent passes on what the child says, in frames between which it can speak itself. */

static bool send_frame(uint32_t kind, const void *data, uint32_t size) {
  static struct { uint32_t kind, size; char data[1 << 16]; } frame;
  frame.kind = kind, frame.size = size;
  memcpy(frame.data, data, size);
  return write_all(1, &frame, 8 + size);
}

static int watch(pid_t child, int replies, double limit) {
  static char data[1 << 16];
  struct { uint32_t has_hung, status, stage, in_tflite, invoke; char log[LOG_END]; } end = {0};
  uint32_t entered = 0;
  double since = now(), beaten = since;
  for (int status;;) {
    struct pollfd files[] = {{replies, POLLIN}, {0, 0}};
    poll(files, 2, 20);
    ssize_t got = files[0].revents ? read(replies, data, sizeof data) : 0;
    bool is_linked = !files[1].revents && (got <= 0 || send_frame(DATA, data, got));
    if (now() > beaten + 0.25) /* The folder goes when the PC does. */
      beaten = now(), is_linked = is_linked && !access(folder, F_OK) && send_frame(BEAT, "", 0);
    if (!is_linked) return kill(-child, SIGKILL), 1;
    /* A delegate may log without end. */
    if (got <= 0 && lseek(log_file, 0, SEEK_END) > LARGEST_LOG) write_all(log_file, data, take_log(data, LOG_END));
    if (got > 0 || state->entered != entered || state->stage == AT_MAKE) entered = state->entered, since = now();
    end.has_hung = now() > since + (state->stage == AT_LOAD && limit < 30 ? 30 : limit);
    /* Its end of the pipe closes just before it is gone. */
    for (int tries = 0; got <= 0 && tries < (files[0].revents ? 100 : 1); tries++) {
      if (end.has_hung || waitpid(child, &status, WNOHANG) == child) {
        kill(-child, SIGKILL);
        while (poll(files, 1, 0) > 0 && (got = read(replies, data, sizeof data)) > 0) send_frame(DATA, data, got);
        end.status = end.has_hung ? 0 : status, end.stage = state->stage;
        end.in_tflite = state->in_tflite, end.invoke = state->invoke;
        return !send_frame(DIED, &end, 20 + take_log(end.log, LOG_END));
      }
      if (files[0].revents) usleep(200);
    }
  }
}

static int serve(double limit) {
  int replies[2];
  char name[32];
  snprintf(name, sizeof name, "log-%d", (int)getpid());
  log_file = open(name, O_RDWR | O_CREAT | O_APPEND, 0600);
  state = mmap(NULL, sizeof *state, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (log_file < 0 || unlink(name) || state == MAP_FAILED || pipe(replies)) return perror("agent"), 1;
  state->stage = AT_MAKE;
  pid_t child = fork();
  if (child) return close(replies[1]), setpgid(child, child), child < 0 || watch(child, replies[0], limit);
  setpgid(0, 0), prctl(PR_SET_PDEATHSIG, SIGKILL), signal(SIGPIPE, SIG_DFL);
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  /* Delegates print, so the channel moves off the standard streams. */
  from_pc = fdopen(dup(0), "r"), to_pc = fdopen(replies[1], "w");
  close(replies[0]), dup2(open("/dev/null", O_RDONLY), 0), dup2(log_file, 1), dup2(log_file, 2);
  setvbuf(stdout, NULL, _IONBF, 0), setvbuf(from_pc, NULL, _IOFBF, 1 << 16);
  take_steps();
  return 0;
}

int main(int count, char **arguments) {
  static char here[4096];
  signal(SIGPIPE, SIG_IGN);
  folder = getcwd(here, sizeof here);
  if (count == 3) return serve(atof(arguments[2]));
  for (char byte; poll(&(struct pollfd){0, POLLIN}, 1, 1000 * SILENT_SECONDS) > 0;)
    if (read(0, &byte, 1) != 1 || !write_all(1, &byte, 1)) break;
  return 0;
}
