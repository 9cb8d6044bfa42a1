/* A delegate for float32 MULs of equal shapes, with faults that only an application's life shows.
 *
 * fault  none (the default)
 *        cache         swaps the outputs of its first two nodes when it loads from `cache_file`
 *        last_model    runs the partition that was prepared last, whichever is invoked
 *        first_size    keeps the size of its first invoke
 *        one_share     does only the first thread's share
 *        leak          keeps 2 KB at every invoke
 *        fills_cache   keeps 2 KB at each of its first 300 invokes
 *        leak_load     keeps 100 KB at every load
 *        second_invoke aborts at the second invoke
 * cache_file  it stores the graph there, which takes 30 ms, or loads it if the file exists */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "claim.h"

enum { OP_MUL = 18 };
typedef struct {
  Context *context;
  int size, invokes, from_cache;
  size_t first_count;
  struct { int left, right, output; } nodes[];
} Partition;

static const char *fault = "none", *cache_file;
static Partition *last;
static int cached;
static void *volatile kept;

static bool is(const char *name) { return !strcmp(fault, name); }

static void keep(size_t size) { kept = memset(malloc(size), 1, size); }

static void *init(Context *context, const char *buffer, size_t length) {
  const Ints *nodes = ((const PartitionParameters *)buffer)->nodes;
  Partition *own = calloc(1, sizeof(Partition) + nodes->size * sizeof own->nodes[0]);
  for (own->context = context; own->size < nodes->size; own->size++) {
    Node *node;
    Kernel *kernel;
    context->get_node(context, nodes->at[own->size], &node, &kernel);
    int tensors[] = {node->inputs->at[0], node->inputs->at[1], node->outputs->at[0]};
    memcpy(&own->nodes[own->size], tensors, sizeof tensors);
  }
  if (cache_file && !(own->from_cache = !access(cache_file, F_OK)))
    usleep(30000), fclose(fopen(cache_file, "w"));
  if (is("leak_load")) keep(100000);
  return last = own;
}

static void release(Context *context, void *own) {
  if (own == last) last = NULL;
  free(own);
}

static Status prepare(Context *context, Node *node) {
  const Partition *own = node->state;
  for (int n = 0; n < own->size; n++) {
    const Ints *like = context->tensors[own->nodes[n].left].shape;
    size_t bytes = sizeof(Ints) + like->size * sizeof(int);
    Tensor *output = &context->tensors[own->nodes[n].output];
    if (context->resize(context, output, memcpy(malloc(bytes), like, bytes)) != OK) return FAILED;
  }
  return OK;
}

static Status invoke(Context *context, Node *node) {
  Partition *own = is("last_model") && last ? last : node->state;
  Tensor *tensors = own->context->tensors;
  own->invokes++;
  if (is("second_invoke") && own->invokes == 2) abort();
  if (is("leak") || (is("fills_cache") && cached++ < 300)) keep(2048);
  for (int n = 0; n < own->size; n++) {
    bool is_swapped = is("cache") && own->from_cache && own->size > 1 && n < 2;
    Tensor *output = &tensors[own->nodes[is_swapped ? 1 - n : n].output];
    const float *left = tensors[own->nodes[n].left].data, *right = tensors[own->nodes[n].right].data;
    size_t count = output->bytes / sizeof(float);
    if (!own->first_count) own->first_count = count;
    if (is("first_size") && own->first_count < count) count = own->first_count;
    if (is("one_share") && context->threads > 1) count /= context->threads;
    for (size_t i = 0; left && right && output->data && i < count; i++)
      ((float *)output->data)[i] = left[i] * right[i];
  }
  return OK;
}

/* No MUL may feed another: a partition has no memory for inner tensors. */
static Status apply(Context *context, Delegate *delegate) {
  Kernel kernel = {init, release, prepare, invoke, .name = "Life", .version = 1};
  return claim(context, delegate, kernel, (int[]){OP_MUL}, 1);
}

Delegate *tflite_plugin_create_delegate(char **keys, char **values, size_t count, void *report) {
  static Delegate delegate = {.apply = apply, .flags = ALLOW_DYNAMIC_TENSORS};
  for (size_t i = 0; i < count; i++) *(strcmp(keys[i], "fault") ? &cache_file : &fault) = strdup(values[i]);
  return &delegate;
}

void tflite_plugin_destroy_delegate(Delegate *delegate) {}
