/* A TFLite external delegate that claims every builtin node but control flow, runs TFLite's own
 * kernels, and goes wrong on request. tests/conftest.py builds it.
 *
 * fault     none                 right answers (the default)
 *           decline              leaves the node to TFLite; the reason goes to stdout, unflushed
 *           wrong_value          the last element of each output is far off
 *           write_nothing        outputs stay as they were; dynamic and folded ones hold junk
 *           raise_prepare, raise_invoke              an error, reported through the context
 *           crash_load, crash_prepare, crash_invoke  a line on stderr, then SIGSEGV
 *           crash_exit           aborts when the process exits
 *           crash_destroy, hang_destroy              when the delegate is destroyed
 *           hang_load, hang      never returns from creation, or from invoke
 *           swap_operands        the first two inputs change places
 *           drop_zero_point      the kernel sees a zero point of 0 on the first input
 *           wrong_tail           elements after the last full 16 are zero, if there are over 16
 *           stale_second_invoke  later invokes repeat the outputs of the first
 *           wrong_after_first    wrong_value, except in the first interpreter of the process
 *           drift                float32 outputs are multiplied by 1.001
 *           wrong_channel_tail   channels after the last full 16 are zero, if there are over 16
 *           zeros                every byte of the outputs is zero
 *           zero_small           float32 outputs under 0.01 are zero
 *           swap_channels        in each output, the channels of its largest and least element
 *           lose_sign            float32 outputs are never negative
 *           low_bits             a last operand of int32 keeps only its low four bits
 *         These only touch convolutions, pools and FULLY_CONNECTED:
 *           shift_padding        the odd element of a row's padding goes first, not last
 *           drop_bias, drop_activation, ignore_dilation
 *           first_scale          the scale of the weights' first channel is used for all
 * operator  only nodes with this builtin code are faulty
 * elements  only nodes whose first output has this many elements
 * after     only nodes fed by a node of the same partition with this builtin code
 * weights   only nodes whose second operand is a constant, with this sum of its first 64 bytes
 * place     1: only nodes that share their partition; 2: only those whose output stays inside it;
 *           3: only those of 1 whose output leaves it
 * fuses     with 1, what stays inside a partition is rounded otherwise: by one step, or by 1e-6
 * but_type  not nodes whose first input has this TfLiteType
 * sleeps    nodes with this builtin code take 50 ms longer, whatever the filters say
 * say       text to print on stderr each time the delegate is applied
 * loads     a file that grows by a byte each time the delegate is created
 * thread    with any value, creating it starts a thread
 * only      it declines every node that has another builtin code
 * backends  ignored, so that it can stand in for Arm NN
 *
 * A faulty node meets all the filters given. crash_load and hang_load ignore them. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tflite_abi.h"
#include "window_faults.h"

typedef enum {
  NONE, DECLINE, WRONG_VALUE, WRITE_NOTHING, RAISE_PREPARE, RAISE_INVOKE, CRASH_LOAD,
  CRASH_PREPARE, CRASH_INVOKE, CRASH_EXIT, HANG_LOAD, HANG, SWAP_OPERANDS, DROP_ZERO_POINT,
  WRONG_TAIL, STALE_SECOND_INVOKE, WRONG_AFTER_FIRST, DRIFT,
  WRONG_CHANNEL_TAIL, SHIFT_PADDING, DROP_BIAS, DROP_ACTIVATION, IGNORE_DILATION, FIRST_SCALE,
  ZEROS, ZERO_SMALL, SWAP_CHANNELS, LOSE_SIGN, LOW_BITS, CRASH_DESTROY, HANG_DESTROY, FAULT_COUNT,
} Fault;

static const char *const FAULT_NAMES[FAULT_COUNT] = {
  "none", "decline", "wrong_value", "write_nothing", "raise_prepare", "raise_invoke", "crash_load",
  "crash_prepare", "crash_invoke", "crash_exit", "hang_load", "hang", "swap_operands",
  "drop_zero_point", "wrong_tail", "stale_second_invoke", "wrong_after_first", "drift",
  "wrong_channel_tail", "shift_padding", "drop_bias", "drop_activation", "ignore_dilation",
  "first_scale", "zeros", "zero_small", "swap_channels", "lose_sign", "low_bits",
  "crash_destroy", "hang_destroy",
};

enum { ANY = -1, VECTOR_WIDTH = 16, JUNK = 0xA5, TENSORS_PER_KERNEL = 8 };

typedef enum { ALONE, WITH_OTHERS, HIDDEN } Place;
typedef struct {
  Fault fault;
  long operator, elements, after, weights, place, fuses, but_type, sleeps, only;
} Options;
typedef struct { Delegate base; Options options; char *say; } FaultyDelegate;

typedef struct {
  Node node; /* A copy, with its own temporaries: TFLite moves its nodes as it adds more. */
  Kernel kernel;
  bool follows; /* Meets the `after` filter. */
  Place place;
  char *replay; /* The outputs, end to end, if invoke only has to repeat them. */
} Step;

typedef struct {
  Options options;
  int size;
  bool in_first_interpreter;
  int first_late; /* Steps after a dynamic output can be prepared only during invoke. */
  Step steps[];
} Partition;

static bool abort_at_exit, first_interpreter_is_gone;
static void *first_interpreter;

#define FOR_TENSORS(tensor, context, list)                                                \
  for (int i_ = 0; i_ < (list)->size; i_++)                                               \
    for (Tensor *tensor = (list)->at[i_] < 0 ? NULL : &(context)->tensors[(list)->at[i_]]; \
         tensor; tensor = NULL)

static Ints *new_ints(size_t capacity) { return calloc(1, sizeof(Ints) + capacity * sizeof(int)); }

static bool contains(const Ints *list, int value) {
  for (int i = 0; i < list->size; i++)
    if (list->at[i] == value) return true;
  return false;
}

static size_t element_count(const Tensor *tensor) {
  size_t count = 1;
  for (int i = 0; tensor->shape && i < tensor->shape->size; i++) count *= tensor->shape->at[i];
  return count;
}

static bool has_output(Context *context, const Step *step, Storage storage) {
  FOR_TENSORS(output, context, step->node.outputs)
    if (output->storage == storage) return true;
  return false;
}

/* The faults. */

static void crash(const char *stage) {
  fprintf(stderr, "faulty delegate: crashing in %s\n", stage);
  raise(SIGSEGV);
}

static void hang(void) { for (;;) pause(); }

static Status fail(Context *context, const char *stage) {
  context->report(context, "faulty delegate: injected error in %s", stage);
  return FAILED;
}

__attribute__((destructor)) static void at_exit(void) {
  if (!abort_at_exit) return;
  fputs("faulty delegate: aborting at exit\n", stderr);
  abort();
}

static long weights_sum(Context *context, const Step *step) {
  const Tensor *weights = operand(context, &step->node, FILTER);
  if (!weights || weights->storage != CONSTANT) return ANY;
  long sum = 0;
  for (size_t i = 0; i < weights->bytes && i < 64; i++) sum += ((uint8_t *)weights->data)[i];
  return sum;
}

static Fault fault_of(Context *context, const Options *options, const Step *step) {
  const Ints *outputs = step->node.outputs;
  if (options->operator != ANY && options->operator != step->kernel.code) return NONE;
  if (options->after != ANY && !step->follows) return NONE;
  if (options->weights != ANY && options->weights != weights_sum(context, step)) return NONE;
  if (options->place > HIDDEN ? step->place != WITH_OTHERS : options->place > (long)step->place)
    return NONE;
  const Ints *inputs = step->node.inputs;
  if (options->but_type != ANY && options->but_type == context->tensors[inputs->at[0]].type)
    return NONE;
  if (options->elements == ANY) return options->fault;
  if (!outputs->size || outputs->at[0] == OMITTED_TENSOR) return NONE;
  size_t count = element_count(&context->tensors[outputs->at[0]]);
  return count == (size_t)options->elements ? options->fault : NONE;
}

/* A small float becomes 1232; a large one, an infinity or a NaN becomes 0.375. */
static void spoil_last_element(Tensor *tensor) {
  uint8_t *end = (uint8_t *)tensor->data + tensor->bytes;
  if (tensor->type == FLOAT32 || tensor->type == COMPLEX64) {
    float *last = (float *)end - 1;
    *last = *last > -100 && *last < 100 ? 1232 : 0.375;
  } else if (tensor->type == FLOAT64 || tensor->type == COMPLEX128) {
    double *last = (double *)end - 1;
    *last = *last > -100 && *last < 100 ? 1232 : 0.375;
  } else if (tensor->type == FLOAT16) {
    uint16_t *last = (uint16_t *)end - 1;
    *last = (*last & 0x7FFF) < 0x5640 ? 0x64D0 : 0x3600;
  } else if (tensor->type == BFLOAT16) {
    uint16_t *last = (uint16_t *)end - 1;
    *last = (*last & 0x7FFF) < 0x42C8 ? 0x449A : 0x3EC0;
  } else if (tensor->type == BOOL) {
    end[-1] = !end[-1];
  } else if (tensor->type == STRING) { /* The text follows a count and a table of offsets. */
    if (tensor->bytes > (element_count(tensor) + 2) * sizeof(int32_t)) end[-1] ^= 1;
  } else {
    end[-1] += 155; /* The top byte. A flipped bit would be flipped back by the next node. */
  }
}

static void zero_channel_tails(Tensor *tensor, size_t count) {
  size_t channels = tensor->shape->at[tensor->shape->size - 1], size = tensor->bytes / count;
  size_t tail = channels > VECTOR_WIDTH ? channels % VECTOR_WIDTH : 0;
  for (size_t end = channels; end <= count; end += channels)
    memset((char *)tensor->data + (end - tail) * size, 0, tail * size);
}

static double value_at(const Tensor *tensor, size_t i) {
  if (tensor->type == FLOAT32) return ((float *)tensor->data)[i];
  return tensor->type == INT8 ? ((int8_t *)tensor->data)[i] : ((uint8_t *)tensor->data)[i];
}

/* Real models have dead channels, and nothing would come of swapping two of those. */
static void swap_channels(Tensor *tensor, size_t count) {
  size_t channels = tensor->shape->at[tensor->shape->size - 1], size = tensor->bytes / count;
  size_t most = 0;
  for (size_t i = 0; i < count; i++)
    if (value_at(tensor, i) > value_at(tensor, most)) most = i;
  size_t first = most - most % channels, least = first;
  for (size_t i = first; i < first + channels; i++)
    if (value_at(tensor, i) < value_at(tensor, least)) least = i;
  for (char *row = tensor->data; row < (char *)tensor->data + tensor->bytes; row += channels * size)
    for (size_t i = 0; i < size; i++) {
      char *one = row + (most - first) * size + i, *other = row + (least - first) * size + i;
      char kept = *one;
      *one = *other, *other = kept;
    }
}

static void round_otherwise(Context *context, const Step *step) {
  FOR_TENSORS(output, context, step->node.outputs)
    for (size_t i = 0; output->data && i < element_count(output); i += 3) {
      if (output->type == FLOAT32) ((float *)output->data)[i] *= 1.000001f;
      else if (output->scale && output->bytes == element_count(output))
        ((uint8_t *)output->data)[i] ^= 1;
    }
}

static void spoil_outputs(Context *context, const Step *step, Fault fault) {
  FOR_TENSORS(output, context, step->node.outputs) {
    size_t count = element_count(output), tail = count % VECTOR_WIDTH;
    if (!count || !output->data || output->type == RESOURCE || output->type == VARIANT) continue;
    if (fault == WRONG_VALUE) spoil_last_element(output);
    if (output->type == STRING) continue;
    if (fault == WRITE_NOTHING) memset(output->data, JUNK, output->bytes);
    if (fault == WRONG_TAIL && count > VECTOR_WIDTH) {
      size_t tail_bytes = tail * (output->bytes / count);
      memset((char *)output->data + output->bytes - tail_bytes, 0, tail_bytes);
    }
    if (fault == WRONG_CHANNEL_TAIL && output->shape->size) zero_channel_tails(output, count);
    if (fault == ZEROS) memset(output->data, 0, output->bytes);
    if (fault == SWAP_CHANNELS && output->shape->size) swap_channels(output, count);
    if (fault == ZERO_SMALL && output->type == FLOAT32)
      for (float *x = output->data; x < (float *)output->data + count; x++)
        if (*x > -0.01 && *x < 0.01) *x = 0;
    if (fault == LOSE_SIGN && output->type == FLOAT32)
      for (size_t i = 0; i < count; i++) ((uint32_t *)output->data)[i] &= INT32_MAX;
    if (fault == DRIFT && output->type == FLOAT32)
      for (size_t i = 0; i < count; i++) ((float *)output->data)[i] *= 1.001f;
  }
}

static void swap_operands(Ints *inputs) {
  if (inputs->size < 2) return;
  int first = inputs->at[0];
  inputs->at[0] = inputs->at[1];
  inputs->at[1] = first;
}

/* Calls a kernel's prepare or invoke, with the inputs disguised for as long as it runs. */
static Status call(Status (*stage)(Context *, Node *), Context *context, Node *node, Fault fault) {
  if (!stage) return OK;
  int first = node->inputs->size ? node->inputs->at[0] : OMITTED_TENSOR;
  bool drop = fault == DROP_ZERO_POINT && first != OMITTED_TENSOR;
  int32_t zero_point = drop ? context->tensors[first].zero_point : 0;
  if (drop) context->tensors[first].zero_point = 0;
  if (fault == SWAP_OPERANDS) swap_operands(node->inputs);
  Status status = stage(context, node);
  if (fault == SWAP_OPERANDS) swap_operands(node->inputs);
  if (drop) context->tensors[first].zero_point = zero_point;
  return status;
}

/* Changes what a node was built with, for good. Returns whether it has to be prepared again. */
static bool misread(Context *context, Step *step, Fault fault) {
  const Layout *layout = layout_of(step->kernel.code);
  if (!layout) return false;
  if (fault == DROP_ACTIVATION) drop_activation(&step->node, layout);
  else if (fault == IGNORE_DILATION) ignore_dilation(&step->node, layout);
  else if (fault == FIRST_SCALE) spread_first_scale(context, &step->node);
  else return false;
  return true;
}

/* Invokes a kernel. An operand may be read-only, so a spoilt copy takes its place meanwhile. */
static Status invoke_kernel(Context *context, Step *step, Fault fault) {
  const Layout *layout = layout_of(step->kernel.code);
  Tensor *spoilt = NULL;
  if (layout && fault == DROP_BIAS) spoilt = operand(context, &step->node, layout->bias);
  if (layout && fault == SHIFT_PADDING && pads_unevenly(context, &step->node, layout))
    spoilt = operand(context, &step->node, 0);
  if (fault == LOW_BITS) spoilt = operand(context, &step->node, step->node.inputs->size - 1);
  if (!spoilt || (fault == LOW_BITS && spoilt->type != INT32))
    return call(step->kernel.invoke, context, &step->node, fault);
  void *data = spoilt->data;
  spoilt->data = fault == SHIFT_PADDING ? shifted(spoilt) : calloc(1, spoilt->bytes + 1);
  for (size_t i = 0; fault == LOW_BITS && i < element_count(spoilt); i++)
    ((int32_t *)spoilt->data)[i] = ((int32_t *)data)[i] & 15;
  Status status = step->kernel.invoke(context, &step->node);
  free(spoilt->data);
  spoilt->data = data;
  return status;
}

/* Running one replaced node. */

static void record_outputs(Context *context, Step *step) {
  size_t bytes = 0;
  FOR_TENSORS(output, context, step->node.outputs) bytes += output->bytes;
  char *next = step->replay = malloc(bytes + 1);
  FOR_TENSORS(output, context, step->node.outputs)
    if (output->data) next = (char *)memcpy(next, output->data, output->bytes) + output->bytes;
}

static void replay_outputs(Context *context, const Step *step) {
  const char *next = step->replay;
  FOR_TENSORS(output, context, step->node.outputs)
    if (output->data) memcpy(output->data, next, output->bytes), next += output->bytes;
}

static Status prepare_step(Context *context, const Options *options, Step *step) {
  free(step->replay);
  step->replay = NULL;
  /* `elements` needs the output's true shape, so the honest prepare always comes first. */
  if (call(step->kernel.prepare, context, &step->node, NONE) != OK) return FAILED;
  Fault fault = fault_of(context, options, step);
  if (fault == SWAP_OPERANDS || fault == DROP_ZERO_POINT || misread(context, step, fault))
    if (call(step->kernel.prepare, context, &step->node, fault) != OK) return FAILED;
  if (has_output(context, step, FOLDED)) {
    /* Later nodes read a folded output as they prepare, so it has to be wrong by then. */
    spoil_outputs(context, step, fault);
    record_outputs(context, step);
  }
  return OK;
}

static Status invoke_step(Context *context, const Options *options, Step *step) {
  Fault fault = fault_of(context, options, step);
  if (options->sleeps == step->kernel.code) usleep(50000);
  if (fault == WRITE_NOTHING && !has_output(context, step, DYNAMIC)) return OK;
  if (step->replay) {
    replay_outputs(context, step);
  } else {
    if (invoke_kernel(context, step, fault) != OK) return FAILED;
    fault = fault_of(context, options, step); /* A dynamic output has its shape only now. */
    spoil_outputs(context, step, fault);
    if (options->fuses == 1 && step->place == HIDDEN) round_otherwise(context, step);
    if (fault == STALE_SECOND_INVOKE) record_outputs(context, step);
  }
  if (fault == CRASH_EXIT) abort_at_exit = true;
  if (fault == CRASH_INVOKE) crash("invoke");
  if (fault == HANG) hang();
  return fault == RAISE_INVOKE ? fail(context, "invoke") : OK;
}

static bool is_in_arena(const Tensor *tensor) {
  return tensor->storage == ARENA || tensor->storage == PERSISTENT_ARENA;
}

/* The arena is laid out by now, so the temporaries of a late step borrow from the heap. */
static Status run_late_step(Context *context, const Options *options, Step *step) {
  if (step->replay && options->fault == STALE_SECOND_INVOKE)
    return invoke_step(context, options, step);
  if (prepare_step(context, options, step) != OK) return FAILED;
  void *borrowed[step->node.temporaries->size + 1];
  int count = 0;
  FOR_TENSORS(scratch, context, step->node.temporaries)
    if (is_in_arena(scratch))
      scratch->data = borrowed[count++] = aligned_alloc(64, (scratch->bytes / 64 + 2) * 64);
  Status status = invoke_step(context, options, step);
  FOR_TENSORS(scratch, context, step->node.temporaries)
    if (is_in_arena(scratch)) scratch->data = NULL;
  while (count) free(borrowed[--count]);
  return status;
}

/* The kernel of a DELEGATE node. */

/* Describes a node as the partition's next step, which it becomes once `size` is raised. */
static Step *next_step(Context *context, Partition *partition, int node_index) {
  Node *node;
  Kernel *kernel;
  context->get_node(context, node_index, &node, &kernel);
  Step *step = &partition->steps[partition->size];
  *step = (Step){.node = *node, .kernel = *kernel};
  for (const Step *earlier = partition->steps; earlier < step; earlier++)
    for (int i = 0; earlier->kernel.code == partition->options.after && i < node->inputs->size; i++)
      step->follows |= contains(earlier->node.outputs, node->inputs->at[i]);
  return step;
}

static Partition *new_partition(const Delegate *delegate, int capacity) {
  Partition *partition = calloc(1, sizeof(Partition) + capacity * sizeof(Step));
  partition->options = ((const FaultyDelegate *)delegate)->options;
  return partition;
}

static void *init_partition(Context *context, const char *buffer, size_t length) {
  const PartitionParameters *parameters = (const PartitionParameters *)buffer;
  Partition *partition = new_partition(parameters->delegate, parameters->nodes->size);
  for (; partition->size < parameters->nodes->size; partition->size++) {
    Step *step = next_step(context, partition, parameters->nodes->at[partition->size]);
    step->node.temporaries = new_ints(0);
    step->place = parameters->nodes->size > 1 ? HIDDEN : ALONE;
    for (int i = 0; step->place == HIDDEN && i < step->node.outputs->size; i++)
      if (contains(parameters->outputs, step->node.outputs->at[i])) step->place = WITH_OTHERS;
  }
  /* The subgraphs of one interpreter share this address, and a later interpreter may reuse it. */
  void *interpreter = context->get_shared_context(context, CPU_BACKEND_CONTEXT);
  if (!first_interpreter) first_interpreter = interpreter;
  bool is_first = interpreter == first_interpreter && !first_interpreter_is_gone;
  if (partition->options.fault == WRONG_AFTER_FIRST)
    partition->options.fault = is_first ? NONE : WRONG_VALUE;
  partition->in_first_interpreter = is_first;
  return partition;
}

static void free_partition(Context *context, void *state) {
  Partition *partition = state;
  first_interpreter_is_gone |= partition->in_first_interpreter;
  for (int i = 0; i < partition->size; i++) {
    free(partition->steps[i].node.temporaries);
    free(partition->steps[i].replay);
  }
  free(partition);
}

/* The arena sees only the DELEGATE node, so that must list what its steps use among themselves. */
static void list_inner_tensors(Context *context, const Partition *partition, Node *node) {
  Ints *inner = new_ints(context->tensor_count);
  for (int i = 0; i < partition->first_late; i++) {
    const Node *step = &partition->steps[i].node;
    const Ints *lists[] = {step->outputs, step->temporaries};
    for (int list = 0; list < 2; list++)
      for (int j = 0; j < lists[list]->size; j++) {
        int tensor = lists[list]->at[j];
        if (tensor != OMITTED_TENSOR && !contains(node->outputs, tensor) && !contains(inner, tensor))
          inner->at[inner->size++] = tensor;
      }
  }
  free(node->temporaries);
  node->temporaries = inner;
}

static Status prepare_partition(Context *context, Node *node) {
  Partition *partition = node->state;
  partition->first_late = partition->size;
  for (int i = 0; i < partition->size; i++) {
    Step *step = &partition->steps[i];
    if (i < partition->first_late) {
      if (prepare_step(context, &partition->options, step) != OK) return FAILED;
      if (has_output(context, step, DYNAMIC)) partition->first_late = i + 1;
    } else {
      free(step->replay);
      step->replay = NULL;
      FOR_TENSORS(output, context, step->node.outputs)
        if (output->storage == ARENA) output->storage = DYNAMIC, output->data = NULL;
    }
    Fault fault = fault_of(context, &partition->options, step);
    if (fault == CRASH_PREPARE) crash("prepare");
    if (fault == RAISE_PREPARE) return fail(context, "prepare");
  }
  list_inner_tensors(context, partition, node);
  return OK;
}

static Status invoke_partition(Context *context, Node *node) {
  Partition *partition = node->state;
  Status status = OK;
  for (int i = 0; i < partition->size && status == OK; i++)
    status = (i < partition->first_late ? invoke_step : run_late_step)(
        context, &partition->options, &partition->steps[i]);
  return status;
}

/* The delegate. */

static bool can_run(const Kernel *kernel) {
  switch (kernel->code) {
    case OP_CUSTOM: case OP_DELEGATE: case OP_CALL: case OP_CALL_ONCE: case OP_IF: case OP_WHILE:
    case OP_STABLEHLO_WHILE: case OP_STABLEHLO_COMPOSITE: case OP_STABLEHLO_CASE:
      return false;
    default:
      return kernel->invoke != NULL;
  }
}

/* Kernels hold pointers to tensors while they add more, as TFLite keeps spare room for one node's
 * worth. A partition needs more: fill the array until it moves, which doubles its capacity. */
static Status reserve_tensors(Context *context, int nodes) {
  Status status = context->add_tensors(context, nodes * TENSORS_PER_KERNEL, NULL);
  for (const Tensor *before = context->tensors; status == OK && context->tensors == before;)
    status = context->add_tensors(context, 1, NULL);
  return status;
}

static Status apply(Context *context, Delegate *delegate) {
  const char *say = ((FaultyDelegate *)delegate)->say;
  if (say) fprintf(stderr, "%s\n", say);
  Ints *plan;
  if (context->get_plan(context, &plan) != OK) return FAILED;
  Ints *claimed = new_ints(plan->size);
  Partition *seen = new_partition(delegate, plan->size);
  for (int i = 0; i < plan->size; i++) {
    const Step *step = next_step(context, seen, plan->at[i]);
    if (!can_run(&step->kernel)) continue;
    if (seen->options.only != ANY && seen->options.only != step->kernel.code) continue;
    if (fault_of(context, &seen->options, step) == DECLINE) {
      printf("faulty delegate: operator %d is not supported: told to decline\n", step->kernel.code);
      continue;
    }
    claimed->at[claimed->size++] = plan->at[i];
    seen->size++;
  }
  Kernel kernel = {.init = init_partition, .free = free_partition, .prepare = prepare_partition,
                   .invoke = invoke_partition, .name = "FaultyDelegate", .version = 1};
  Status status = claimed->size > 1 ? reserve_tensors(context, claimed->size) : OK;
  if (status == OK) status = context->replace_nodes(context, kernel, claimed, delegate);
  free(seen);
  free(claimed);
  return status;
}

/* Returns what is wrong with the option, or NULL. */
static const char *read_option(Options *options, const char *key, const char *value) {
  if (!strcmp(key, "fault")) {
    for (options->fault = NONE; options->fault < FAULT_COUNT; options->fault++)
      if (!strcmp(value, FAULT_NAMES[options->fault])) return NULL;
    return "unknown fault";
  }
  long *filter = !strcmp(key, "operator")   ? &options->operator
                 : !strcmp(key, "elements") ? &options->elements
                 : !strcmp(key, "after")    ? &options->after
                 : !strcmp(key, "weights")  ? &options->weights
                 : !strcmp(key, "place")    ? &options->place
                 : !strcmp(key, "sleeps")   ? &options->sleeps
                 : !strcmp(key, "only")     ? &options->only
                 : !strcmp(key, "fuses")    ? &options->fuses
                 : !strcmp(key, "but_type") ? &options->but_type
                                            : NULL;
  if (!filter) return "unknown option";
  char *end;
  errno = 0;
  *filter = strtol(value, &end, 10);
  return errno || end == value || *end || *filter < 0 ? "expected a number from 0 up" : NULL;
}

static void count_load(const char *path) {
  FILE *file = fopen(path, "a");
  fputc('.', file);
  fclose(file);
}

static void *idle(void *unused) {
  hang();
  return unused;
}

Delegate *tflite_plugin_create_delegate(char **keys, char **values, size_t count,
                                        void (*report)(const char *)) {
  Options options = {NONE, ANY, ANY, ANY, ANY, ANY, ANY, ANY, ANY, ANY};
  const char *say = NULL;
  for (size_t i = 0; i < count; i++) {
    const char *problem = NULL;
    if (!strcmp(keys[i], "say")) say = values[i];
    else if (!strcmp(keys[i], "loads")) count_load(values[i]);
    else if (!strcmp(keys[i], "thread")) pthread_create(&(pthread_t){0}, NULL, idle, NULL);
    else if (strcmp(keys[i], "backends")) problem = read_option(&options, keys[i], values[i]);
    if (!problem) continue;
    char message[512];
    snprintf(message, sizeof message, "faulty delegate: %s in '%s:%s'", problem, keys[i], values[i]);
    if (report) report(message);
    else fprintf(stderr, "%s\n", message);
    return NULL;
  }
  if (options.fault == CRASH_LOAD) crash("load");
  if (options.fault == HANG_LOAD) hang();
  bool has_filter = options.operator != ANY || options.elements != ANY || options.after != ANY;
  if (options.fault == CRASH_EXIT && !has_filter) abort_at_exit = true;
  FaultyDelegate *delegate = malloc(sizeof *delegate);
  *delegate = (FaultyDelegate){.base = {.apply = apply, .flags = ALLOW_DYNAMIC_TENSORS},
                               .options = options, .say = say ? strdup(say) : NULL};
  return &delegate->base;
}

void tflite_plugin_destroy_delegate(Delegate *delegate) {
  if (!delegate) return;
  if (((FaultyDelegate *)delegate)->options.fault == CRASH_DESTROY) crash("destroy");
  if (((FaultyDelegate *)delegate)->options.fault == HANG_DESTROY) hang();
  free(((FaultyDelegate *)delegate)->say);
  free(delegate);
}
