/* A delegate for compiled models. It claims every custom node and composite, and gives
 * twice its float32 input.
 *
 * fault  none (the default), triple, write_nothing, count (adds a number that grows), raise, crash;
 *        copy, which gives the bytes of its last input, where Vela puts the data */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "claim.h"

static const char *fault = "none";
static int invokes;

static Status invoke(Context *context, Node *node) {
  const Tensor *input = &context->tensors[node->inputs->at[0]];
  float *output = context->tensors[node->outputs->at[0]].data;
  if (!strcmp(fault, "crash")) raise(SIGSEGV);
  if (!strcmp(fault, "raise")) return context->report(context, "npu: bad program"), FAILED;
  if (!strcmp(fault, "copy")) {
    input = &context->tensors[node->inputs->at[node->inputs->size - 1]];
    return memcpy(output, input->data, input->bytes), OK;
  }
  for (size_t i = 0; i < input->bytes / sizeof(float) && strcmp(fault, "write_nothing"); i++)
    output[i] = ((float *)input->data)[i] * (strcmp(fault, "triple") ? 2 : 3);
  if (!strcmp(fault, "count")) output[0] += ++invokes;
  return OK;
}

/* Vela leaves scratch tensors that TFLite gives no memory, and then refuses to invoke with. */
static Status prepare(Context *context, Node *node) {
  for (int n = 0; n < node->inputs->size - 1; n++) {
    Tensor *tensor = &context->tensors[node->inputs->at[n]];
    if (!tensor->data) tensor->data = &invokes;
  }
  return OK;
}

static Status apply(Context *context, Delegate *delegate) {
  Kernel kernel = {.prepare = prepare, .invoke = invoke, .name = "Npu", .version = 1};
  return claim(context, delegate, kernel, (int[]){OP_CUSTOM, OP_STABLEHLO_COMPOSITE}, 2);
}

Delegate *tflite_plugin_create_delegate(char **keys, char **values, size_t count, void *report) {
  static Delegate delegate = {.apply = apply, .flags = ALLOW_DYNAMIC_TENSORS};
  if (count) fault = strdup(values[0]);
  return &delegate;
}

void tflite_plugin_destroy_delegate(Delegate *delegate) {}
