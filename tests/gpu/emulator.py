"""Runs kernels' own LLVM IR on this machine.

Each load and store is sent through a check, and each GPU intrinsic is given a body that calls
emulator.c. Nothing else in the text changes.
"""

import ctypes
import functools
import re
import subprocess
import tempfile
from pathlib import Path

from graphc.backends.cpu.codegen import to_object
from graphc.backends.cpu.host import host_target
from graphc.runtime.library import Library

# As `enum State` in emulator.c has them.
BARRIER, SHUFFLE, MATRICES, TURNED_MATRICES, MMA_F16, MMA_BF16, MMA_TF32 = range(2, 9)
CALLED = {
    "access": "ptr (ptr, i32, i32, i32, i32)",
    "copy": "void (ptr, ptr, i32, i32)",
    "commit": "void ()",
    "await": "void (i32)",
    "meet": "void (i32, ptr, ptr)",
    "thread": "i32 ()",
    "block": "i32 ()",
}
TYPE = r"(<\d+ x \w+>|\w+)"
BYTES = {"half": 2, "float": 4, "double": 8, "ptr": 8}


class KernelFault(AssertionError):
    pass


@functools.cache
def machine():
    with tempfile.TemporaryDirectory() as folder:
        source, built = Path(__file__).with_suffix(".c"), Path(folder, "emulator.so")
        # The fortified longjmp refuses to change stacks.
        flags = ["-O2", "-shared", "-fPIC", "-U_FORTIFY_SOURCE", "-fcf-protection=none"]
        subprocess.run(["cc", *flags, source, "-o", built], check=True)
        library = ctypes.CDLL(str(built))
    word, number = ctypes.c_size_t, ctypes.c_int
    library.emulated_map.restype = library.emulated_find.restype = word
    library.emulated_map.argtypes = library.emulated_find.argtypes = [word, word, number]
    library.emulated_unmap.argtypes = [word]
    library.emulated_launch.restype = ctypes.c_char_p
    library.emulated_launch.argtypes = [word, ctypes.c_void_p, *[number] * 4]
    return library


def lanes_and_scalar(type):
    match = re.fullmatch(r"<(\d+) x (\w+)>", type)
    return (int(match[1]), match[2]) if match else (1, type)


def size_of(type):
    lanes, scalar = lanes_and_scalar(type)
    return lanes * (BYTES.get(scalar) or int(scalar[1:]) // 8)


def access(pointer, size, alignment, writes, is_on=1):
    numbers = ", ".join(f"i32 {x}" for x in (size, alignment, int(writes), is_on))
    return f"call ptr @emulated_access(ptr {pointer}, {numbers})"


def together(state, returns, types, skipped=0):
    """Hand a warp's instruction its arguments, packed, and return what it leaves."""
    lines, at = ["%given = alloca [16 x i32]", "%result = alloca [4 x i32]"], 0
    for number, type in list(enumerate(types))[skipped:]:
        lines += [f"%p{number} = getelementptr i8, ptr %given, i32 {at}"]
        lines += [f"store {type} %a{number}, ptr %p{number}, align 4"]
        at += size_of(type)
    lines += [f"call void @emulated_meet(i32 {state}, ptr %given, ptr %result)"]
    return [*lines, f"%x = load {returns}, ptr %result, align 4", f"ret {returns} %x"]


def lane_by_lane(kind, returns, types):
    """The body of a masked load, store, gather or scatter."""
    writes = returns == "void"
    data, (pointer, mask) = types[0] if writes else returns, (int(writes), 1 + writes)
    lanes, scalar = lanes_and_scalar(data)
    lines, size = [], size_of(scalar)
    for i in range(lanes):
        lines += [
            f"%p{i} = getelementptr {scalar}, ptr %a{pointer}, i32 {i}"
            if kind in ("load", "store")
            else f"%p{i} = extractelement {types[pointer]} %a{pointer}, i32 {i}",
            f"%m{i} = extractelement {types[mask]} %a{mask}, i32 {i}",
            f"%on{i} = zext i1 %m{i} to i32",
            f"%q{i} = {access(f'%p{i}', size, size, writes, f'%on{i}')}",
        ]
        if writes:
            lines += [
                f"%x{i} = extractelement {data} %a0, i32 {i}",
                f"store {scalar} %x{i}, ptr %q{i}",
            ]
        else:
            before = f"%v{i - 1}" if i else "poison"
            lines += [f"%x{i} = load {scalar}, ptr %q{i}"]
            lines += [f"%v{i} = insertelement {data} {before}, {scalar} %x{i}, i32 {i}"]
    return [*lines, "ret void" if writes else f"ret {data} %v{lanes - 1}"]


def body_of(name, returns, types):
    def call(text):
        return [f"call void @emulated_{text}", "ret void"]

    match name.split("."):
        case ["masked", kind, *_]:
            return lane_by_lane(kind, returns, types)
        case ["nvvm", "read", "ptx", "sreg", "tid" | "ctaid" as which, "x"]:
            return [
                f"%x = call i32 @emulated_{'thread' if which == 'tid' else 'block'}()",
                "ret i32 %x",
            ]
        case ["nvvm", "barrier", "cta", "sync", "aligned", "all"]:
            return call(f"meet(i32 {BARRIER}, ptr null, ptr null)")
        case ["nvvm", "shfl", "sync", "idx", "i32"]:
            return together(SHUFFLE, returns, types, skipped=1)
        case ["nvvm", "cp", "async", "commit", "group"]:
            return call("commit()")
        case ["nvvm", "cp", "async", "wait", "group"]:
            return call("await(i32 %a0)")
        case ["nvvm", "cp", "async", _, "shared", "global", size, "s"]:
            return call(f"copy(ptr %a0, ptr %a1, i32 %a2, i32 {size})")
        case ["nvvm", "ldmatrix", "sync", "aligned", "m8n8", "x4", *rest]:
            return together(TURNED_MATRICES if "trans" in rest else MATRICES, returns, types)
        case ["nvvm", "mma", shape, "row", "col", factors, *_]:
            kinds = {"m16n8k16 f32": MMA_F16, "m16n8k16 bf16": MMA_BF16, "m16n8k8 tf32": MMA_TF32}
            return together(kinds[f"{shape} {factors}"], returns, types)
        case ["nvvm", "f2tf32", "rna"]:
            steps = [
                "%x = bitcast float %a0 to i32",
                "%y = add i32 %x, 4096",
                "%z = and i32 %y, -8192",
            ]
            return [*steps, "ret i32 %z"]
    raise NotImplementedError(f"the emulator lacks llvm.{name}")


def for_host(text):
    """The text with a function `NAME.thread(arguments)` for each kernel, and their arities."""
    kernels = {}

    def define_intrinsic(match):
        returns, name, types = match[1], match[2], re.findall(TYPE, match[3])
        parameters = ", ".join(f"{type} %a{at}" for at, type in enumerate(types))
        body = "\n".join(body_of(name, returns, types))
        return f"define internal {returns} @emulated.{name}({parameters}) {{\n{body}\n}}"

    def define_kernel(match):
        name, types = match[1], re.findall(r"(\w+) %", match[2])
        kernels[name] = len(types)
        lines = [f"define void @{name}.thread(ptr %words) {{"]
        for at, type in enumerate(types):
            lines += [f"%p{at} = getelementptr i64, ptr %words, i32 {at}"]
            lines += [f"%a{at} = load {type}, ptr %p{at}"]
        arguments = ", ".join(f"{type} %a{at}" for at, type in enumerate(types))
        lines += [f"call void @{name}({arguments})", "ret void", "}"]
        return "\n".join([*lines, f"define internal void @{name}({match[2]}) noinline optnone {{"])

    def check_load(match):
        result, type, pointer, alignment = match.groups()
        checked = f"{result}.at = {access(pointer, size_of(type), alignment, False)}"
        return f"{checked}\n{result} = load {type}, ptr {result}.at, align 1"

    def check_store(match):
        type, value, pointer, alignment = match.groups()
        at = f"%store.{match.start()}"
        checked = f"{at} = {access(pointer, size_of(type), alignment, True)}"
        return f"{checked}\nstore {type} {value}, ptr {at}, align 1"

    for pattern, replacement in [
        (r"^target triple.*|^@(shared|zeros) = .*| addrspace\(\d\)", ""),
        (r"@(shared|zeros)\b", r"@emulated_\1"),
        (r"= addrspacecast ", "= bitcast "),
        (rf"^ +(\S+) = load {TYPE}, ptr (\S+), align (\d+)$", check_load),
        (rf"^ +store {TYPE} (.*), ptr (\S+), align (\d+)$", check_store),
        (r"^declare (.+) @llvm\.((?:nvvm|masked)\.\S+)\((.*)\)$", define_intrinsic),
        (r"@llvm\.(nvvm|masked)\.", r"@emulated.\1."),
        (r"^define ptx_kernel void @(\w+)\((.*)\) nounwind .*$", define_kernel),
    ]:
        text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
    heading = [f"@emulated_{name} = external global i8" for name in ("shared", "zeros")]
    heading += [f"declare {x.replace(' (', f' @emulated_{name}(')}" for name, x in CALLED.items()]
    return "\n".join([f'target triple = "{host_target().triple}"', *heading, text]), kernels


class Module:
    def __init__(self, text):
        text, self.arities = for_host(text)
        imports = {
            name: ctypes.addressof(ctypes.c_char.in_dll(machine(), name))
            for name in (f"emulated_{x}" for x in (*CALLED, "shared", "zeros"))
        }
        exports = [f"{name}.thread" for name in self.arities]
        self.library = (
            Library(to_object(text, host_target()), exports, imports) if exports else None
        )

    def launch(self, name, blocks, shared_bytes, arguments, device, backward):
        assert len(arguments) == self.arities[name]
        code, words = (
            self.library.addresses[f"{name}.thread"],
            (ctypes.c_int64 * len(arguments))(*arguments),
        )
        if fault := machine().emulated_launch(code, words, blocks, shared_bytes, device, backward):
            raise KernelFault(f"{name}, {fault.decode()}")
