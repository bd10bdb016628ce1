"""A library's header, and a program that shows how to call it."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Mapping, Sequence

from graphc.backends.cpu.platforms import Platform
from graphc.backends.cpu.standalone.interface import C_TYPES, Blocks, Declaration
from graphc.backends.cpu.standalone.signature import MESSAGES, Signature, Status

_WIDTH = 100
# What the example gives every run-time size, and the capacity.
_SIZE, _CAPACITY = 16, 256

_HEADER = """\
/* {name}: a model compiled by graphc for {target}.
 *
 * Arrays are dense and in row-major order, and outputs must not overlap other arrays. The caller
 * owns all memory: no call allocates or aborts. Any number of threads may call at once, each with
 * its own workspace; a call that updates variables must be the only one that uses them.{notes}
 */
#ifndef GRAPHC_{name}_H
#define GRAPHC_{name}_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

/* Statuses. {name}_message() puts any of them into words. */
enum {{
{statuses}
}};

typedef struct {name}_pool {name}_pool;

/* The memory that a call works with. Start from zeros, and set what you use. Variables and
 * weights must be aligned to 8 bytes; they and all arrays are fastest aligned to 64. */
typedef struct {name}_context {{
{members}
}} {name}_context;

{declarations}

#ifdef __cplusplus
}}
#endif

#endif
"""

_CUDA_NOTES = """
 *
 * Link with -lcuda, and make a context current before each call. The arrays and the variables are
 * device memory, aligned to 16 bytes; shapes and a weights file are the host's. A call queues its
 * kernels on the stream and may return before they finish. The first one loads them."""

_EXAMPLE = """\
/* Calls each entry point of {name} on zeros. Build and run it in this folder:
 *
 *     cc {name}_example.c lib{name}.a{libraries} -o example && ./example
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "{name}.h"
{includes}
static void *zeros(size_t bytes) {{
    {allocate}
    if (memory == NULL) {{
        fputs("out of memory\\n", stderr);
        exit(1);
    }}
    return memory;
}}

static void check(int status) {{
    if (status != {upper}_OK) {{
        fprintf(stderr, "%s\\n", {name}_message(status));
        exit(1);
    }}
}}
{functions}
int main(void) {{
    {name}_context context;
    memset(&context, 0, sizeof context);
{start}{weights}    context.variables = zeros({name}_variables_bytes());
    check({name}_reset(&context));
{calls}
    {free}(context.variables);
    {free}((void *)context.weights);
    return 0;
}}
"""

# How the example gets its memory. On a GPU that is managed memory, which the host can read too.
_ON_HOST = {
    **dict.fromkeys(["libraries", "includes", "start", "wait"], ""),
    "allocate": "void *memory = calloc(bytes + 1, 1);",
    "free": "free",
}
_ON_GPU = {
    "libraries": " -lcuda",
    "includes": """
#include <cuda.h>

static void release(void *memory) {
    if (memory != NULL) cuMemFree((CUdeviceptr)memory);
}
""",
    "allocate": """CUdeviceptr address = 0;
    cuMemAllocManaged(&address, bytes + 1, CU_MEM_ATTACH_GLOBAL);
    void *memory = address ? memset((void *)address, 0, bytes) : NULL;""",
    "start": """\
    CUdevice device;
    CUcontext primary;
    if (cuInit(0) || cuDeviceGet(&device, 0) || cuDevicePrimaryCtxRetain(&primary, device) ||
        cuCtxSetCurrent(primary)) {
        fputs("there is no GPU\\n", stderr);
        return 1;
    }
""",
    "wait": "    if (cuStreamSynchronize((CUstream)context->stream)) exit(1);\n",
    "free": "release",
}

_READ_WEIGHTS = """\
    /* Mapping the file works as well as reading it. */
    FILE *file = fopen("{name}.weights", "rb");
    if (file != NULL) {{
        void *weights = zeros({size});
        context.weights = weights;
        context.weights_bytes = fread(weights, 1, {size}, file);
        fclose(file);
    }}
"""


def _typed(c_type: str, name: str) -> str:
    return c_type + name if c_type.endswith("*") else f"{c_type} {name}"


def _listed(start: str, items: Sequence[str], end: str, indent: str = "") -> str:
    line = f"{indent}{start}{', '.join(items)}{end}"
    if len(line) <= _WIDTH:
        return line
    return f"{indent}{start}\n" + ",\n".join(f"{indent}    {item}" for item in items) + end


def _declare(declaration: Declaration) -> str:
    lines = textwrap.wrap(declaration.comment, _WIDTH - 6)
    width = max((len(port.name) for port in declaration.ports), default=0)
    for name, tensor, (dtype, shape) in ((x.name, x.tensor, x.type) for x in declaration.ports):
        lines.append(f"  {name:<{width}}  {dtype.name}{list(shape)}, {tensor}")
    parameters = [_typed(c_type, name) for name, c_type in declaration.parameters.items()]
    start = _typed(declaration.returns, f"{declaration.name}(")
    return "/* " + "\n * ".join(lines) + " */\n" + _listed(start, parameters or ["void"], ");")


def header(
    name: str,
    platform: Platform,
    declarations: Sequence[Declaration],
    context: Mapping[str, tuple[str, str]],
) -> str:
    meanings = [*MESSAGES, "from here up: a check in the graph failed"]
    statuses = [
        f"    /* {meanings[x][0].upper()}{meanings[x][1:]}. */\n    {name.upper()}_{x.name} = {x.value}"
        for x in Status
    ]
    members = [
        f"    /* {comment} */\n    {_typed(c_type, member)};".replace("{}", name)
        for member, (c_type, comment) in context.items()
    ]
    return _HEADER.format(
        name=name,
        target=platform.name,
        notes=_CUDA_NOTES * platform.uses_cuda,
        statuses=",\n".join(statuses),
        members="\n".join(members),
        declarations="\n\n".join(map(_declare, declarations)),
    )


def _caller(library: str, signature: Signature, memory: Mapping[str, str]) -> Iterator[str]:
    entry, sizes = f"{library}_{signature.name}", [x.name for x in signature.sizes]
    yield f"\nstatic void call_{signature.name}({library}_context *context) {{"
    for x in signature.sizes:
        yield f"    const int64_t {x.name} = {_CAPACITY if x is signature.capacity else _SIZE};"
    for name, port in signature.pointers.items():
        dtype, shape = port.type
        length = " * ".join(map(str, [*shape, dtype.itemsize]))
        if port in signature.outputs and not port.type.is_static:
            length = f"{entry}_{name}_bytes({', '.join([*sizes, 'NULL'])})"
        yield f"    {C_TYPES[dtype]} *{name} = ({C_TYPES[dtype]} *)zeros({length});"
    start = f"context->workspace_bytes = {entry}_workspace_bytes("
    yield _listed(start, ["context->pool", *sizes], ");", "    ")
    yield "    context->workspace = zeros(context->workspace_bytes);"
    yield _listed(f"check({entry}(", ["context", *sizes, *signature.pointers], "));", "    ")
    yield f'{memory["wait"]}    puts("{entry} ran");'
    for port in signature.outputs:
        if port.type.size != 0 and not signature.reports_shape(port):
            yield f'    printf("  {port.name}[0] = %g\\n", (double){port.name}[0]);'
    yield from (
        f"    {memory['free']}({name});" for name in ("context->workspace", *signature.pointers)
    )
    yield "}\n"


def example(name: str, signatures: Sequence[Signature], blocks: Blocks, uses_cuda: bool) -> str:
    memory = _ON_GPU if uses_cuda else _ON_HOST
    return _EXAMPLE.format(
        **memory,
        name=name,
        upper=name.upper(),
        functions="".join("\n".join(_caller(name, x, memory)) for x in signatures),
        weights=""
        if blocks.embedded
        else _READ_WEIGHTS.format(name=name, size=blocks.weights_bytes),
        calls="\n".join(f"    call_{x.name}(&context);" for x in signatures),
    )
