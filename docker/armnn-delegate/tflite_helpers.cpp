// TFLite's C headers declare these two, but no Python runtime exports them to a delegate.
#include <cstdlib>

#include <tensorflow/lite/core/c/common.h>

#define PRIVATE __attribute__((visibility("hidden")))

PRIVATE TfLiteIntArray* TfLiteIntArrayCreate(int size) {
    auto* array = static_cast<TfLiteIntArray*>(
        std::malloc(sizeof(TfLiteIntArray) + size * sizeof(int)));
    if (array) array->size = size;
    return array;
}

PRIVATE void TfLiteIntArrayFree(TfLiteIntArray* array) { std::free(array); }
