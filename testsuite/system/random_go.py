"""Makes a Go program whose functions have random signatures, together with the values that it passes them.

A function uses all, one part or none of each parameter, or leaves it blank. Each gets different debug information.
"""

import random

from random_program import Function, Type, Value

INTEGERS = [("int8", 7), ("uint16", 16), ("int32", 31), ("int", 31), ("int64", 63), ("uint64", 64)]


class GoProgram:
    """The leaves of its values are formats, such as "len({}.A)", that give a number from one part."""

    def __init__(self, seed, count):
        self.random = random.Random(seed)
        self.lines, self.calls = ["package main", "var sink int"], []
        self.functions = [self.function(f"f{number}") for number in range(count)]

    @property
    def source(self):
        return "\n".join([*self.lines, "func main() {", *self.calls, "}\n"])

    def scalar(self):
        name, bits = self.random.choice(INTEGERS)

        def integer():
            number = self.random.getrandbits(bits)
            return Value(str(number), number, ["int({})", f"int({{}} >> {bits // 2 + 1})"])

        def real():
            number = self.random.randrange(1, 4000) / 8
            return Value(str(number), number, ["int({})"])

        def text():
            word = f"w{self.random.randrange(1000)}"
            return Value(f'"{word}"', word, ["len({})", "int({}[0])"])

        def numbers():
            pair = [self.random.randrange(1000) for _ in range(2)]
            return Value("[]int32{%d, %d}" % tuple(pair), pair, ["len({})", "cap({})", "int({}[1])"])

        return self.random.choice([*[Type(name, integer)] * 4, Type("float32", real), Type("float64", real),
                                   Type("string", text), Type("[]int32", numbers)])

    def aggregate(self, name, members, paths, show):
        def make():
            values = [member.make() for member in members]
            return Value(f"{name}{{{', '.join(value.initializer for value in values)}}}",
                         show([value.shown for value in values]),
                         [leaf.format("{}" + path) for path, value in zip(paths, values) for leaf in value.leaves])

        return Type(name, make)

    def type(self, depth=0):
        choice = self.random.random()
        if depth == 2 or choice < 0.65:
            return self.scalar()
        if choice < 0.75:
            element, count = self.type(depth + 1), self.random.randint(1, 3)
            return self.aggregate(f"[{count}]{element.name}", [element] * count, [f"[{i}]" for i in range(count)], list)
        fields = {name: self.type(depth + 1) for name in "ABCDE"[:self.random.randint(1, 5)]}
        name = f"T{len(self.lines)}"
        self.lines.append(f"type {name} struct {{ {'; '.join(f'{key} {fields[key].name}' for key in fields)} }}")
        return self.aggregate(name, fields.values(), [f".{key}" for key in fields],
                              lambda shown: dict(zip(fields, shown)))

    def function(self, name):
        parameters, passed, named, uses = [], [], {}, []
        for index in range(self.random.randint(0, 8)):
            kind, label = self.type(), "_" if self.random.random() < 0.2 else f"p{index}"
            value = kind.make()
            parameters.append(f"{label} {kind.name}")
            passed.append(value.initializer)
            if label != "_":
                named[label] = value.shown
                leaves = self.random.choice([value.leaves, [self.random.choice(value.leaves)], []])
                uses += [f"\tsink += {leaf.format(label)}" for leaf in leaves]
        kinds = [self.type() for _ in range(self.random.randint(1, 3))]
        results = [kind.make() for kind in kinds]
        prototype = f"func {name}({', '.join(parameters)}) ({', '.join(kind.name for kind in kinds)})"
        self.lines += ["//go:noinline", prototype + " {", *uses,
                       f"\treturn {', '.join(result.initializer for result in results)}", "}"]
        self.calls.append(f"\t{name}({', '.join(passed)})")
        shown = [result.shown for result in results]
        return Function(name, prototype, named, shown if len(shown) > 1 else shown[0])
