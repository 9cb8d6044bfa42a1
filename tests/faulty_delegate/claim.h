#include <stdlib.h>

#include "tflite_abi.h"

/* Gives `own` every node that has one of these operators. */
static Status claim(Context *context, Delegate *delegate, Kernel own, const int *codes, int count) {
  Ints *plan;
  context->get_plan(context, &plan);
  Ints *claimed = calloc(plan->size + 1, sizeof(int));
  for (int i = 0; i < plan->size; i++) {
    Node *node;
    Kernel *kernel;
    context->get_node(context, plan->at[i], &node, &kernel);
    for (int n = 0; n < count; n++)
      if (kernel->code == codes[n]) claimed->at[claimed->size++] = plan->at[i];
  }
  Status status = context->replace_nodes(context, own, claimed, delegate);
  free(claimed);
  return status;
}
