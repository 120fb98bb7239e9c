// Launches each of a list of kernels once, on fresh buffers, as a plain test would.
//
//   launch FOLDER plain|sanitized ENTRY...
//
// FOLDER holds module.cubin, a BUFFER.bin for each buffer with a fill, and launch.txt. That has the grid, the
// block, the dynamic shared bytes, and then a line for each argument: "f32 VALUE", "i32 VALUE", "u32 VALUE", "null" or
// "input|output|in-place NAME BYTES".
//
// A plain run zeroes the outputs and saves them as ENTRY.BUFFER.bin. A sanitized run leaves them unset, so that
// initcheck reports the elements that are copied back without ever being written.
//
// It prints "start ENTRY" with each output's address and size, and then "done ENTRY" or "crashed ENTRY ERROR".
// A hang ends the process, and so does a crash that takes the context with it.

#include <cuda.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

struct Argument {
    std::string role, name;
    std::vector<char> contents;  // Empty for a scalar.
    union {
        CUdeviceptr address;
        float real;
        int integer;
    } value;

    bool is_output() const { return role == "output" || role == "in-place"; }
};

struct Launch {
    unsigned grid[3], block[3], shared_bytes;
    std::vector<Argument> arguments;
};

const char* error_name(CUresult result) {
    const char* name = nullptr;
    cuGetErrorName(result, &name);
    return name ? name : "unknown";
}

[[noreturn]] void fail(const std::string& what, const char* why) {
    std::fprintf(stderr, "%s: %s\n", what.c_str(), why);
    std::exit(2);
}

#define CHECK(call) \
    if (CUresult result = (call)) fail(#call, error_name(result))

Launch read_launch(const std::string& folder) {
    std::ifstream file(folder + "/launch.txt");
    Launch launch;
    for (unsigned& extent : launch.grid) file >> extent;
    for (unsigned& extent : launch.block) file >> extent;
    file >> launch.shared_bytes;
    if (!file) fail(folder + "/launch.txt", "no grid and block");
    for (Argument argument{}; file >> argument.role; argument = {}) {
        if (argument.role == "f32") {
            file >> argument.value.real;
        } else if (argument.role == "i32" || argument.role == "u32") {
            file >> argument.value.integer;
        } else if (argument.role == "null") {
            argument.value.address = 0;
        } else {
            size_t bytes = 0;
            file >> argument.name >> bytes;
            argument.contents.resize(bytes);
            std::ifstream data(folder + "/" + argument.name + ".bin", std::ios::binary);
            if (argument.role != "output" && !data.read(argument.contents.data(), bytes)) {
                fail(argument.name, "its file is too short");
            }
        }
        launch.arguments.push_back(argument);
    }
    return launch;
}

// Nothing is freed, so no kernel gets memory that holds an earlier one's answer.
void allocate(Launch& launch, bool plain) {
    for (Argument& buffer : launch.arguments) {
        if (buffer.contents.empty()) continue;
        CHECK(cuMemAlloc(&buffer.value.address, buffer.contents.size()));
        if (plain || buffer.role != "output") {
            CHECK(cuMemcpyHtoD(buffer.value.address, buffer.contents.data(), buffer.contents.size()));
        }
    }
}

void clear_shared(CUmodule module) {
    CUfunction function;
    CHECK(cuModuleGetFunction(&function, module, "clear_shared"));
    CHECK(cuLaunchKernel(function, 2048, 1, 1, 256, 1, 1, 0, nullptr, nullptr, nullptr));
}

void announce(const char* entry, const Launch& launch) {
    std::printf("start %s", entry);
    for (const Argument& buffer : launch.arguments) {
        if (buffer.is_output()) std::printf(" %llu %zu", buffer.value.address, buffer.contents.size());
    }
    std::printf("\n");
}

CUresult run(CUfunction function, Launch& launch, unsigned timeout_s) {
    std::vector<void*> values;
    for (Argument& argument : launch.arguments) values.push_back(&argument.value);
    const unsigned* grid = launch.grid;
    const unsigned* block = launch.block;
    alarm(timeout_s);
    CUresult result = cuLaunchKernel(
        function, grid[0], grid[1], grid[2], block[0], block[1], block[2], launch.shared_bytes, nullptr,
        values.data(), nullptr);
    if (result == CUDA_SUCCESS) result = cuCtxSynchronize();
    alarm(0);
    return result;
}

void copy_back(const Launch& launch, const std::string& prefix, bool plain) {
    for (const Argument& buffer : launch.arguments) {
        if (!buffer.is_output()) continue;
        std::vector<char> got(buffer.contents.size());
        CHECK(cuMemcpyDtoH(got.data(), buffer.value.address, got.size()));
        if (plain) std::ofstream(prefix + buffer.name + ".bin", std::ios::binary).write(got.data(), got.size());
    }
}

int main(int count, char** words) {
    if (count < 4) fail("usage", "launch FOLDER plain|sanitized ENTRY...");
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
    std::string folder = words[1];
    bool plain = std::string(words[2]) == "plain";
    Launch launch = read_launch(folder);

    CUdevice device;
    CUcontext context;
    CUmodule module;
    CHECK(cuInit(0));
    CHECK(cuDeviceGet(&device, 0));
    CHECK(cuDevicePrimaryCtxRetain(&context, device));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuModuleLoad(&module, (folder + "/module.cubin").c_str()));

    for (int word = 3; word < count; word++) {
        const char* entry = words[word];
        CUfunction function;
        CHECK(cuModuleGetFunction(&function, module, entry));
        allocate(launch, plain);
        if (plain) clear_shared(module);
        // After a crash this ends the process, before the next kernel can be blamed.
        CHECK(cuCtxSynchronize());
        announce(entry, launch);
        if (CUresult result = run(function, launch, plain ? 5 : 15)) {
            std::printf("crashed %s %s\n", entry, error_name(result));
            continue;
        }
        copy_back(launch, folder + "/" + entry + ".", plain);
        std::printf("done %s\n", entry);
    }
    cuDevicePrimaryCtxRelease(device);
}
