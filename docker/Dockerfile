# check=skip=RedundantTargetPlatform

# delegate-check with LiteRT and Arm NN's delegate, for linux/amd64 and linux/arm64.
# docker/cross-test builds and runs it. The context is the root of the checkout.
#
# Every stage but the last runs on the build platform and cross-builds, because QEMU would take
# minutes over the same work. Python's bytecode is the same on all architectures.

FROM --platform=$BUILDPLATFORM docker.io/library/debian:trixie-slim AS tools
ENV DEBIAN_FRONTEND=noninteractive
RUN sed -i 's/^Types: deb$/Types: deb deb-src/' /etc/apt/sources.list.d/debian.sources \
    && apt-get update -qq \
    && apt-get install -qq --no-install-recommends ca-certificates g++ libflatbuffers-dev make \
        opencl-c-headers python3-hatchling python3-pip xz-utils >/dev/null
# Debian packages no delegate and no TFLite headers, but these two sources have them.
RUN mkdir -p /src/armnn /src/tflite && cd /src \
    && apt-get source -qq --tar-only --download-only armnn mesa \
    && tar -xf armnn_*.orig.tar.xz -C armnn --strip-components=1 --wildcards --no-wildcards-match-slash \
        '*/delegate' '*/include' '*/profiling' '*/src/armnnUtils' '*/third-party' \
    && tar -xf mesa_*.orig.tar.xz -C tflite --strip-components=2 --wildcards '*/include/tensorflow' \
    && rm ./*.tar.*
# Hashes, unlike times, survive being copied between stages.
ENV COMPILE_PYTHON="python3 -m compileall -q -f -j 0 --invalidation-mode unchecked-hash"
ENV PIP_INSTALL="python3 -m pip install -q --no-cache-dir --no-compile --root-user-action ignore"
ENV SITE=/usr/local/lib/python3.13/dist-packages


# Podman 4 would otherwise keep the platform of the stage before.
FROM --platform=$TARGETPLATFORM docker.io/library/debian:trixie-slim AS base
ENV LANG=C.UTF-8


FROM tools AS packages
ARG TARGETARCH
# Or pocl.
ARG OPENCL_DRIVER=mesa
COPY --from=base /var/lib/dpkg/status /base-status
COPY docker/unpack-packages /usr/local/bin/
# Compute Library opens the unversioned libOpenCL.so, which is in the -dev package.
# The driver is moved off the loader's path: software OpenCL is used only when asked for.
# Mesa's other driver, Clover, goes: Arm NN crashes on a platform that has no GPU.
# Of Mesa's Vulkan drivers, amd64 keeps the software one, lavapipe, for WebGPU.
RUN if [ "$TARGETARCH" = arm64 ]; then \
        accelerated="libarmnn-cpuacc-backend33 libarmnn-gpuacc-backend33 \
            $OPENCL_DRIVER-opencl-icd ocl-icd-opencl-dev"; \
    else \
        vulkan=mesa-vulkan-drivers; \
    fi \
    && unpack-packages "$TARGETARCH" /base-status /target \
        python3 python-is-python3 libarmnn-cpuref-backend33 $accelerated $vulkan \
    && if [ -n "$accelerated" ]; then \
        mkdir -p /target/opt/software-opencl \
        && rm -rf /target/etc/OpenCL/vendors/mesa.icd /target/usr/lib/*/libMesaOpenCL.so* \
            /target/usr/lib/*/gallium-pipe \
        && mv /target/etc/OpenCL/vendors/*.icd /target/opt/software-opencl/; \
    fi \
    && if [ -n "$vulkan" ]; then \
        find /target/usr/share/vulkan /target/usr/lib -type f \
            \( -name '*.json' -path '*/vulkan/*' -o -name 'libvulkan_*' -o -name 'libVkLayer_*' \) \
            ! -name '*lvp*' -delete; \
    fi \
    && rm -rf /target/usr/share/man \
    && $COMPILE_PYTHON -s /target -p / /target/usr/lib/python3.13


FROM packages AS native
ARG TARGETARCH
COPY docker/armnn-delegate /build
COPY docker/software-opencl/layer.c /build/
RUN triplet=$(echo "$TARGETARCH" | sed 's/amd64/x86_64/; s/arm64/aarch64/')-linux-gnu \
    && if ! command -v "$triplet-g++" >/dev/null; then \
        apt-get update -qq \
        && apt-get install -qq --no-install-recommends "g++-$(echo "$triplet" | tr _ -)" >/dev/null; \
    fi \
    && make -s -C /build -j "$(nproc)" CXX="$triplet-g++" \
    && install -D -t /out/usr/local/lib /build/libarmnnDelegate.so \
    && if [ -d /target/opt/software-opencl ]; then \
        mkdir -p /out/opt/software-opencl \
        && "$triplet-gcc" -O2 -Wall -Wextra -Werror -shared -fPIC /build/layer.c \
            -o /out/opt/software-opencl/layer.so; \
    fi


# The names of Arm's test cases and operators, for tests/armnn/test_names.py.
FROM tools AS names
COPY docker/armnn-names /usr/local/bin/
RUN armnn-names /src/armnn/delegate >/armnn-names.json


# A stage of its own, so that only a change to the dependencies installs them again.
FROM tools AS requirements
COPY pyproject.toml /
RUN python3 -c 'import tomllib; p = tomllib.load(open("/pyproject.toml", "rb"))["project"]; \
print(*p["dependencies"], *p["optional-dependencies"]["test"], sep="\n")' >/requirements.txt


FROM tools AS dependencies
ARG TARGETARCH
COPY --from=requirements /requirements.txt /
# pip takes only the platforms it is given: every glibc from manylinux2014's up to Debian 13's.
RUN machine=$(echo "$TARGETARCH" | sed 's/amd64/x86_64/; s/arm64/aarch64/') \
    && $PIP_INSTALL --target "/out$SITE" --only-binary :all: -r /requirements.txt \
        --platform "manylinux2014_$machine" $(seq -f "--platform manylinux_2_%g_$machine" 41 -1 17) \
    && mv "/out$SITE/bin" /out/usr/local/ \
    && $COMPILE_PYTHON -s /out -p / "/out$SITE"


FROM tools AS tool
COPY pyproject.toml README.md LICENSE /project/
COPY delegate /project/delegate
RUN $PIP_INSTALL --target "/out$SITE" --no-deps --no-build-isolation /project \
    && mv "/out$SITE/bin" /out/usr/local/ \
    && $COMPILE_PYTHON -s /out -p / "/out$SITE"


FROM base
COPY --from=packages /target /
COPY --from=native /out /
RUN ldconfig
COPY --from=dependencies /out /
COPY --from=names /armnn-names.json /usr/local/share/
ENV ARMNN_NAMES=/usr/local/share/armnn-names.json
ENV ARMNN_DELEGATE=/usr/local/lib/libarmnnDelegate.so
CMD ["delegate-check"]
COPY --from=tool /out /
