/* The part of TFLite's C ABI that the agent and the tests' delegates need, as of TFLite 2.14 and later.
 * Only the order and size of the fields bind; those that are not used have no type here. */
#ifndef TFLITE_ABI_H
#define TFLITE_ABI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum { OK, FAILED } Status;

typedef enum {
  FLOAT32 = 1, INT32 = 2, STRING = 5, BOOL = 6, COMPLEX64 = 8, INT8 = 9, FLOAT16 = 10, FLOAT64 = 11,
  COMPLEX128 = 12, RESOURCE = 14, VARIANT = 15, BFLOAT16 = 19,
} ElementType;

/* FOLDED: computed during prepare, from constants. DYNAMIC: on the heap, sized during invoke. */
typedef enum { CONSTANT = 1, ARENA = 2, PERSISTENT_ARENA = 3, DYNAMIC = 4, FOLDED = 5 } Storage;

enum {
  OP_AVERAGE_POOL_2D = 1, OP_CONV_2D = 3, OP_DEPTHWISE_CONV_2D = 4, OP_FULLY_CONNECTED = 9,
  OP_L2_POOL_2D = 12, OP_MAX_POOL_2D = 17, OP_TRANSPOSE_CONV = 67, OP_CONV_3D = 132,
  OP_CALL = 31, OP_CUSTOM = 32, OP_DELEGATE = 51, OP_IF = 118, OP_WHILE = 119, OP_CALL_ONCE = 129,
  OP_STABLEHLO_WHILE = 200, OP_STABLEHLO_COMPOSITE = 206, OP_STABLEHLO_CASE = 209,
};

enum { OMITTED_TENSOR = -1, ALLOW_DYNAMIC_TENSORS = 1, CPU_BACKEND_CONTEXT = 3 };

typedef struct Context Context;
typedef struct Delegate Delegate;

/* TFLite releases these with free(). */
typedef struct {
  int size;
  int at[];
} Ints;

/* A tensor's `quantisation` starts with a pointer to its scales. */
typedef struct {
  int size;
  float at[];
} Floats;

/* Complete, because tensors lie in an array. */
typedef struct {
  ElementType type;
  void *data;
  Ints *shape;
  float scale;
  int32_t zero_point;
  Storage storage;
  size_t bytes;
  void *mapping, *name, *delegate;
  int buffer_handle;
  bool is_stale, is_variable;
  int quantisation_kind;
  void *quantisation, *sparsity, *shape_signature;
} Tensor;

/* Complete, because nodes are copied. */
typedef struct {
  Ints *inputs, *outputs, *intermediates, *temporaries;
  void *state, *builtin_options, *custom_options;
  int custom_options_size;
  Delegate *delegate;
  bool has_side_effect;
} Node;

/* Complete, because it is passed by value. */
typedef struct {
  void *(*init)(Context *, const char *parameters, size_t length);
  void (*free)(Context *, void *state);
  Status (*prepare)(Context *, Node *);
  Status (*invoke)(Context *, Node *);
  void *profiling_string;
  int32_t code;
  const char *name;
  int version;
  void *stable_kernel, *async_kernel;
  uint64_t in_place_flags;
} Kernel;

/* The leading fields only. get_plan, get_node and replace_nodes work only while a delegate is
 * being applied. resize takes over `shape`, and add_tensors may move `tensors`. */
struct Context {
  size_t tensor_count;
  Status (*get_plan)(Context *, Ints **nodes);
  Tensor *tensors;
  void *subgraph;
  Status (*resize)(Context *, Tensor *, Ints *shape);
  void (*report)(Context *, const char *format, ...);
  Status (*add_tensors)(Context *, int count, int *first);
  Status (*get_node)(Context *, int index, Node **, Kernel **);
  Status (*replace_nodes)(Context *, Kernel, const Ints *nodes, Delegate *);
  int threads;
  void *(*get_shared_context)(Context *, int kind);
};

struct Delegate {
  void *state;
  Status (*apply)(Context *, Delegate *);
  void *copy_from_handle, *copy_to_handle, *free_handle;
  int64_t flags;
  void *opaque_builder;
};

/* What a delegate kernel's init receives as `parameters`. */
typedef struct {
  Delegate *delegate;
  Ints *nodes, *inputs, *outputs;
} PartitionParameters;

#endif
