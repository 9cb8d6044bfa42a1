// The few C++ helpers of TFLite that Arm NN's delegate uses, on top of TFLite's C headers.
// They save building TensorFlow. The Makefile points each missing header here.
#pragma once

#include <cstdint>
#include <cstdio>

#include <tensorflow/lite/builtin_ops.h>
#include <tensorflow/lite/core/c/builtin_op_data.h>
#include <tensorflow/lite/core/c/common.h>

#define TF_MAJOR_VERSION 2
#define TF_MINOR_VERSION 14

// Arm NN logs at no level but INFO, and always with a literal format.
#define TFLITE_LOG_PROD(severity, format, ...) \
    std::fprintf(stderr, "INFO: " format "\n", ##__VA_ARGS__)
#define TFLITE_LOG_PROD_ONCE(...) \
    do { [[maybe_unused]] static const int once = TFLITE_LOG_PROD(__VA_ARGS__); } while (false)

using int8 = std::int8_t;
using uint8 = std::uint8_t;

namespace tflite {

using BuiltinOperator = int;

inline const char* EnumNameBuiltinOperator(BuiltinOperator code) {
    switch (code) {
#include "operator_names.inc"
        default: return "";
    }
}

template <typename T>
const T* GetTensorData(const TfLiteTensor* tensor) {
    return tensor ? static_cast<const T*>(tensor->data.data) : nullptr;
}

inline bool IsConstantTensor(const TfLiteTensor* tensor) {
    return tensor->allocation_type == kTfLiteMmapRo;
}

struct TfLiteIntArrayView {
    explicit TfLiteIntArrayView(const TfLiteIntArray* viewed) : array(viewed) {}
    const int* begin() const { return array->data; }
    const int* end() const { return array->data + array->size; }
    const TfLiteIntArray* array;
};

}  // namespace tflite
