/* The ways to make TFLite's own convolutions and pools go wrong as a delegate's might. */
#include <stdlib.h>
#include <string.h>

#include "tflite_abi.h"

/* An operator's options are a row of ints. These are places in it, and among the operands. */
typedef struct {
  int code, activation, first_dilation, dilations, bias;
} Layout;

enum { LACKS = -1, PADDING = 0, STRIDE_WIDTH = 1, POOL_WIDTH = 3, SAME = 1, FILTER = 1, WIDTH = 2 };

static const Layout LAYOUTS[] = {
  {OP_CONV_2D, 3, 4, 2, 2},
  {OP_DEPTHWISE_CONV_2D, 4, 5, 2, 2},
  {OP_CONV_3D, 7, 4, 3, 2},
  {OP_TRANSPOSE_CONV, 3, 0, 0, 3},
  {OP_FULLY_CONNECTED, 0, 0, 0, 2},
  {OP_AVERAGE_POOL_2D, 5, 0, 0, LACKS},
  {OP_MAX_POOL_2D, 5, 0, 0, LACKS},
  {OP_L2_POOL_2D, 5, 0, 0, LACKS},
};

static const Layout *layout_of(int code) {
  for (size_t i = 0; i < sizeof LAYOUTS / sizeof *LAYOUTS; i++)
    if (LAYOUTS[i].code == code) return &LAYOUTS[i];
  return NULL;
}

static Tensor *operand(Context *context, const Node *node, int place) {
  if (place == LACKS || place >= node->inputs->size) return NULL;
  return node->inputs->at[place] < 0 ? NULL : &context->tensors[node->inputs->at[place]];
}

static void drop_activation(Node *node, const Layout *layout) {
  ((int *)node->builtin_options)[layout->activation] = 0;
}

static void ignore_dilation(Node *node, const Layout *layout) {
  for (int i = 0; i < layout->dilations; i++)
    ((int *)node->builtin_options)[layout->first_dilation + i] = 1;
}

static void spread_first_scale(Context *context, Node *node) {
  const Tensor *filter = operand(context, node, FILTER);
  if (!filter || !filter->quantisation) return;
  Floats *scales = *(Floats **)filter->quantisation;
  for (int i = 1; i < scales->size; i++) scales->at[i] = scales->at[0];
}

/* Whether a row of a 2-D convolution or pool gets one more element of padding after than before. */
static bool pads_unevenly(Context *context, const Node *node, const Layout *layout) {
  const int *options = node->builtin_options;
  const Ints *input = operand(context, node, 0)->shape;
  if (input->size != 4 || layout->code == OP_FULLY_CONNECTED || options[PADDING] != SAME)
    return false;
  const Tensor *filter = operand(context, node, FILTER);
  int taps = filter ? filter->shape->at[WIDTH] : options[POOL_WIDTH];
  int places = context->tensors[node->outputs->at[0]].shape->at[WIDTH];
  return ((places - 1) * options[STRIDE_WIDTH] + taps - input->at[WIDTH]) % 2 == 1;
}

/* A copy of an image in which each row starts one pixel later. */
static void *shifted(const Tensor *image) {
  char *copy = calloc(1, image->bytes + 1);
  size_t row = image->bytes / image->shape->at[0] / image->shape->at[1];
  size_t pixel = row / image->shape->at[WIDTH];
  for (size_t start = 0; start < image->bytes; start += row)
    memcpy(copy + start + pixel, (char *)image->data + start, row - pixel);
  return copy;
}
