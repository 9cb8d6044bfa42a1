// An OpenCL layer that lets Compute Library run on a device without non-uniform work groups.
//
// It claims the feature, and lets the driver choose the local size of any launch whose own does
// not divide the global size. That is sound only for kernels that do not depend on their local
// size, so DELEGATE_CHECK_LOG_LOCAL_SIZE=1 names the kernel of each such launch on stderr.
//
// Arm NN takes only a GPU. For a driver that cannot pose as one, DELEGATE_CHECK_ANY_DEVICE=1 has
// the layer call every device a GPU.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static cl_icd_dispatch layer;
static const cl_icd_dispatch *driver;

static int is_on(const char *variable) {
    const char *value = getenv(variable);
    return value && strcmp(value, "1") == 0;
}

static cl_int answer(const void *value, size_t size, size_t room, void *out, size_t *size_out) {
    if (out && room < size) return CL_INVALID_VALUE;
    if (out) memcpy(out, value, size);
    if (size_out) *size_out = size;
    return CL_SUCCESS;
}

static cl_int get_device_info(cl_device_id device, cl_device_info name, size_t room, void *out,
                              size_t *size_out) {
    const cl_bool yes = CL_TRUE;
    const cl_device_type gpu = CL_DEVICE_TYPE_GPU;
    if (name == CL_DEVICE_TYPE && is_on("DELEGATE_CHECK_ANY_DEVICE"))
        return answer(&gpu, sizeof gpu, room, out, size_out);
    if (name == CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT)
        return answer(&yes, sizeof yes, room, out, size_out);
    return driver->clGetDeviceInfo(device, name, room, out, size_out);
}

static cl_int get_device_ids(cl_platform_id platform, cl_device_type type, cl_uint room,
                             cl_device_id *out, cl_uint *count) {
    if (is_on("DELEGATE_CHECK_ANY_DEVICE")) type = CL_DEVICE_TYPE_ALL;
    return driver->clGetDeviceIDs(platform, type, room, out, count);
}

static void log_dropped(cl_kernel kernel, cl_uint axis, size_t global, size_t local) {
    if (!is_on("DELEGATE_CHECK_LOG_LOCAL_SIZE")) return;
    char name[256] = "?";
    driver->clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL);
    fprintf(stderr, "software OpenCL: dropped the local size of %s (axis %u: global %zu, local %zu)\n",
            name, axis, global, local);
}

static cl_int enqueue_kernel(cl_command_queue queue, cl_kernel kernel, cl_uint axes,
                             const size_t *offset, const size_t *global, const size_t *local,
                             cl_uint wait_count, const cl_event *wait_for, cl_event *event) {
    for (cl_uint axis = 0; global && local && axis < axes; axis++) {
        if (local[axis] && global[axis] % local[axis]) {
            log_dropped(kernel, axis, global[axis], local[axis]);
            local = NULL;
        }
    }
    return driver->clEnqueueNDRangeKernel(queue, kernel, axes, offset, global, local, wait_count,
                                          wait_for, event);
}

cl_int clGetLayerInfo(cl_layer_info name, size_t room, void *out, size_t *size_out) {
    const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
    if (name != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
    return answer(&version, sizeof version, room, out, size_out);
}

cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch *target, cl_uint *entries_out,
                   const cl_icd_dispatch **layer_out) {
    const cl_uint ours = sizeof layer / sizeof(void *);
    if (entries < ours) return CL_INVALID_VALUE;
    driver = target;
    layer = *target;
    layer.clGetDeviceInfo = get_device_info;
    layer.clGetDeviceIDs = get_device_ids;
    layer.clEnqueueNDRangeKernel = enqueue_kernel;
    *entries_out = ours;
    *layer_out = &layer;
    return CL_SUCCESS;
}
