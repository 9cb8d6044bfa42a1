# Builds libarmnnDelegate.so from Arm NN's unmodified sources, against Debian's libarmnn.

# Arm NN's source tree; a folder that holds TFLite's C headers; the target's unpacked packages.
ARMNN ?= /src/armnn
TFLITE ?= /src/tflite
TARGET_ROOT ?= /target

target_libs = $(TARGET_ROOT)/usr/lib/$(shell $(CXX) -print-multiarch)
objects = armnn_delegate.o armnn_external_delegate.o SharedFunctions.o DelegateOptions.o \
	tflite_helpers.o
armnn_includes = include src/armnnUtils profiling third-party third-party/fmt/include \
	delegate/classic/include delegate/classic/src delegate/common/include delegate/common/src
missing_headers = $(addprefix include/tensorflow/lite/, c/builtin_op_data.h context_util.h \
	delegates/utils.h kernels/internal/tensor.h kernels/internal/tensor_ctypes.h \
	kernels/kernel_util.h minimal_logging.h schema/schema_generated.h version.h)
patched_header = include/tensorflow/lite/core/c/common.h

VPATH = $(ARMNN)/delegate/classic/src $(ARMNN)/delegate/common/src
CPPFLAGS = -I. -Iinclude -I$(TFLITE) $(addprefix -I$(ARMNN)/,$(armnn_includes)) \
	-include cstdint -DFMT_HEADER_ONLY -DFLATBUFFERS_LOCALE_INDEPENDENT=0 -DNDEBUG
# The arithmetic is all in libarmnn, so optimising this glue harder would only slow the build.
CXXFLAGS = -std=c++17 -O1 -fPIC

libarmnnDelegate.so: $(objects)
	$(CXX) -shared -o $@ $^ -Wl,--no-undefined -Wl,-rpath-link,$(target_libs) \
		$(firstword $(wildcard $(target_libs)/libarmnn.so.*))

$(objects): $(missing_headers) $(patched_header) operator_names.inc

$(missing_headers):
	mkdir -p $(@D)
	echo '#include "tflite_helpers.hpp"' >$@

# TFLite 2.14 appended a field to this struct, which is passed by value. The headers are older.
$(patched_header): $(TFLITE)/tensorflow/lite/core/c/common.h
	mkdir -p $(@D)
	! grep -q inplace_operator $<
	sed 's/^} TfLiteRegistration;/  uint64_t inplace_operator;\n&/' $< >$@
	grep -q inplace_operator $@

# kTfLiteBuiltinGatherNd = 107 is printed as GATHER_ND, and kTfLiteBuiltinConv2d as CONV_2D.
operator_names.inc: $(TFLITE)/tensorflow/lite/builtin_ops.h
	sed -n 's/^  kTfLiteBuiltin//p' $< | sed -E -e 's/([a-z0-9])([A-Z])/\1_\2/g; s/[23]d/_&/' \
		-e 's/(\w+) = ([0-9]+),/case \2: return "\U\1\E";/' >$@

.DELETE_ON_ERROR:
