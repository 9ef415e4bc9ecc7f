//===- Decoder.cpp - From PTX statements to instructions ------------------===//

#include "Decoder.h"

#include "BlockOrder.h"

#include <algorithm>
#include <charconv>

namespace ingle::emulator {

std::optional<Type> Type::parse(std::string_view name) {
  if (name == "pred")
    return kPred;
  static constexpr std::pair<std::string_view, Kind> prefixes[] = {
      {"bf", BFloat},  {"tf", TensorFloat}, {"b", Bits},
      {"u", Unsigned}, {"s", Signed},       {"f", Float}};
  bool isPair = name.ends_with("x2");
  name.remove_suffix(isPair ? 2 : 0);
  for (auto [prefix, kind] : prefixes) {
    if (!name.starts_with(prefix))
      continue;
    unsigned bits = 8;
    for (std::string_view digits : {"8", "16", "32", "64"}) {
      if (name.substr(prefix.size()) == digits)
        return Type{kind, isPair ? 2 * bits : bits, isPair};
      bits *= 2;
    }
  }
  return std::nullopt;
}

Decoder::Decoder(Kernel &kernel, const Symbols &moduleSymbols)
    : kernel(kernel), scopes(1), blocks(1) {
  Scope &root = scopes.front();
  root.symbols = moduleSymbols;
  Register zero{constant(0), 32}, one{constant(1), 32};
  root.registers = {{"%tid.x", {ThreadRow, 32}},
                    {"%ntid.x", {ThreadCountRow, 32}},
                    {"%ctaid.x", {BlockRow, 32}},
                    {"%nctaid.x", {BlockCountRow, 32}},
                    {"%laneid", {LaneRow, 32}},
                    {"%warpid", {WarpRow, 32}},
                    {"WARP_SZ", {constant(kWarpSize), 32}},
                    {"_", {addRows(2), 64}}};
  for (const char *name : {"%tid.y", "%tid.z", "%ctaid.y", "%ctaid.z"})
    root.registers[name] = zero;
  for (const char *name : {"%ntid.y", "%ntid.z", "%nctaid.y", "%nctaid.z"})
    root.registers[name] = one;
}

//===----------------------------------------------------------------------===//
// Declarations
//===----------------------------------------------------------------------===//

void Decoder::pushScope() {
  scopes.emplace_back().parent = scope;
  scope = scopes.size() - 1;
}

void Decoder::popScope() { scope = scopes[scope].parent; }

Row Decoder::addRows(unsigned count) {
  return std::exchange(kernel.rowCount, kernel.rowCount + count);
}

void Decoder::declareRegister(std::string_view name, Type type,
                              std::optional<uint64_t> count) {
  if (count)
    scopes[scope].ranges[name] = {*count, type};
  else
    scopes[scope].registers[name] = {addRows(type.isWide() ? 2 : 1), type.bits};
}

static uint32_t alignUp(uint32_t offset, uint32_t alignment) {
  return (offset + alignment - 1) / alignment * alignment;
}

void Decoder::declareVariable(std::string_view name, Space space, uint32_t size,
                              uint32_t alignment) {
  if (space == Space::Shared && usesDynamicShared)
    reject("static shared memory must be declared before dynamic is used");
  uint32_t &total = space == Space::Param    ? kernel.parameterBytes
                    : space == Space::Shared ? kernel.staticSharedBytes
                                             : kernel.localBytes;
  uint32_t offset = alignUp(total, alignment);
  total = offset + size;
  if (space == Space::Param)
    kernel.parameters.push_back({offset, size});
  scopes[scope].symbols[name] = {
      space, offset + (space == Space::Shared ? kSharedBase : 0)};
}

void Decoder::declareLabel(std::string_view name) {
  if (!blocks.back().code.empty())
    endBlock(Control::Jump, 0, {getNextBlock()});
  scopes[scope].labels[name] = blocks.size() - 1;
}

void Decoder::declareJumpTable(std::string_view name,
                               std::vector<std::string_view> labels) {
  tables[name] = std::move(labels);
}

std::optional<Decoder::Register> Decoder::findRegister(std::string_view name) {
  std::string_view prefix =
      name.substr(0, name.find_last_not_of("0123456789") + 1);
  uint64_t number = UINT64_MAX;
  std::from_chars(name.data() + prefix.size(), name.data() + name.size(),
                  number);
  for (unsigned index = scope;; index = scopes[index].parent) {
    Scope &current = scopes[index];
    if (auto known = current.registers.find(name);
        known != current.registers.end())
      return known->second;
    if (auto range = current.ranges.find(prefix);
        range != current.ranges.end() && number < range->second.first) {
      Type type = range->second.second;
      return current.registers[name] = {addRows(type.isWide() ? 2 : 1),
                                        type.bits};
    }
    if (index == 0)
      return std::nullopt;
  }
}

const Symbol *Decoder::findSymbol(std::string_view name) {
  for (unsigned index = scope;; index = scopes[index].parent) {
    Symbols &symbols = scopes[index].symbols;
    if (auto symbol = symbols.find(name); symbol != symbols.end())
      return &symbol->second;
    if (index == 0)
      return nullptr;
  }
}

uint64_t Decoder::getAddress(const Symbol &symbol) {
  if (symbol.space == Space::Param)
    reject("a parameter can only be loaded");
  if (symbol.address)
    return *symbol.address;
  if (!std::exchange(usesDynamicShared, true))
    kernel.staticSharedBytes =
        alignUp(kernel.staticSharedBytes, symbol.alignment);
  return kSharedBase + kernel.staticSharedBytes;
}

//===----------------------------------------------------------------------===//
// The statement
//===----------------------------------------------------------------------===//

void Decoder::reject(const char *reason) const {
  fail(Status::InvalidPtx, reason);
}

bool Decoder::has(std::string_view modifier) const {
  return std::ranges::count(statement.modifiers, modifier);
}

bool Decoder::take(std::string_view modifier) {
  return std::erase(statement.modifiers, modifier);
}

bool Decoder::takeNext(std::string_view modifier) {
  return !statement.modifiers.empty() &&
         statement.modifiers.front() == modifier && take(modifier);
}

std::optional<unsigned>
Decoder::takeOneOf(std::initializer_list<std::string_view> choices) {
  unsigned index = 0;
  for (std::string_view choice : choices) {
    if (take(choice))
      return index;
    ++index;
  }
  return std::nullopt;
}

std::optional<Type> Decoder::peekType() const {
  for (std::string_view modifier : statement.modifiers)
    if (std::optional<Type> type = Type::parse(modifier))
      return type;
  return std::nullopt;
}

bool Decoder::hasFloatType() const {
  return std::ranges::any_of(statement.modifiers, [](std::string_view name) {
    return Type::parse(name).value_or(kPred).isFloat();
  });
}

Type Decoder::takeType() {
  std::optional<Type> type = peekType();
  expect(type && type->bits <= 64);
  statement.modifiers.erase(
      std::ranges::find(statement.modifiers, type, Type::parse));
  return *type;
}

const Operand &Decoder::getOperand(size_t index) const {
  if (index >= getOperandCount())
    reject("too few operands");
  return statement.operands[index];
}

std::vector<Operand> Decoder::getElements(size_t index) const {
  const Operand &operand = getOperand(index);
  return operand.kind == Operand::List ? operand.elements
                                       : std::vector{operand};
}

uint64_t Decoder::getInteger(size_t index) const {
  expect(getOperand(index).kind == Operand::Integer);
  return getOperand(index).bits;
}

//===----------------------------------------------------------------------===//
// Values
//===----------------------------------------------------------------------===//

Row Decoder::constant(uint64_t bits) {
  auto [entry, isNew] = constants.try_emplace(bits);
  if (isNew) {
    entry->second = addRows(2);
    kernel.constants.emplace_back(entry->second, bits);
    kernel.constants.emplace_back(entry->second + 1, bits >> 32);
  }
  return entry->second;
}

Row Decoder::temporary() {
  if (usedTemporaries == temporaries.size())
    temporaries.push_back(addRows(2));
  return temporaries[usedTemporaries++];
}

unsigned Decoder::getRegisterBits(const Operand &operand) {
  std::optional<Register> found = findRegister(operand.name);
  return found ? found->bits : 0;
}

Row Decoder::use(const Operand &operand, Type type) {
  switch (operand.kind) {
  case Operand::Integer:
    return constant(type == kPred ? operand.bits != 0 : operand.bits);
  case Operand::Single:
    return constant(type == kF64
                        ? std::bit_cast<uint64_t>(double(
                              std::bit_cast<float>(uint32_t(operand.bits))))
                        : operand.bits);
  case Operand::Double:
    return constant(type.isWide() ? operand.bits
                                  : std::bit_cast<uint32_t>(float(
                                        std::bit_cast<double>(operand.bits))));
  case Operand::List:
  case Operand::Address:
    reject("expected a register or a number");
  case Operand::Name:
    break;
  }
  if (std::optional<Register> found = findRegister(operand.name)) {
    if (found->bits < type.bits || (found->bits == 1) != (type == kPred))
      reject("a register has the wrong type");
    if (operand.isNegated)
      return map([](uint32_t p) { return ~p & 1; }, found->row);
    return found->row;
  }
  if (const Symbol *symbol = findSymbol(operand.name))
    return constant(getAddress(*symbol) + operand.bits);
  fail(Status::InvalidPtx, "unknown name '", operand.name, "'");
}

Row Decoder::getTarget(const Operand &operand, Type type) {
  std::optional<Register> found = findRegister(operand.name);
  if (!found || operand.kind != Operand::Name)
    reject("expected a register");
  if (found->bits < type.bits)
    reject("a register has the wrong type");
  return found->row;
}

void Decoder::define(const Operand &operand, Type type, Row value) {
  Row target = getTarget(operand, type);
  unsigned bits = getRegisterBits(operand);
  if (bits > type.bits)
    value = bits == 64 ? extendToWide(value, type) : extendToWord(value, type);
  if (lastMap == std::pair(value, bits == 64 ? 2u : 1u)) {
    blocks.back().code.back().rows[0] = target;
    lastMap.reset();
  } else {
    copy(target, value, bits == 64);
  }
}

//===----------------------------------------------------------------------===//
// Code
//===----------------------------------------------------------------------===//

Instruction &Decoder::emit(Instruction::Handler handler) {
  lastMap.reset();
  Instruction &instruction = blocks.back().code.emplace_back();
  instruction.run = handler;
  instruction.line = statement.line;
  return instruction;
}

Instruction &Decoder::emit(Control control) {
  Instruction &instruction = emit(nullptr);
  instruction.control = control;
  return instruction;
}

void Decoder::converge(Row mask, bool needsAll) {
  Instruction &instruction = emit(Control::Converge);
  instruction.rows[0] = mask;
  instruction.flag = needsAll;
}

template <unsigned Count>
static void copyRows(const Instruction &instruction, Warp &warp) {
  for (unsigned part = 0; part < Count; ++part)
    warp.write(instruction.rows[0] + part,
               warp.rows[instruction.rows[1] + part]);
}

void Decoder::copy(Row target, Row value, bool isWide) {
  emit(isWide ? copyRows<2> : copyRows<1>).rows = {target, value};
}

Row Decoder::extendToWord(Row value, Type type) {
  if (type.bits >= 32)
    return value;
  if (type.isSigned())
    return type.bits == 8 ? map([](int8_t a) { return a; }, value)
                          : map([](int16_t a) { return a; }, value);
  return map([](uint32_t a, uint32_t mask) { return a & mask; }, value,
             constant((1u << type.bits) - 1));
}

Row Decoder::extendToWide(Row value, Type type) {
  if (type.isWide())
    return value;
  value = extendToWord(value, type);
  return type.isSigned() ? map([](int32_t a) { return int64_t(a); }, value)
                         : map([](uint32_t a) { return uint64_t(a); }, value);
}

Row Decoder::extract(Row value, unsigned index, unsigned bits) {
  Row word = value + index * bits / 32;
  unsigned shift = index * bits % 32;
  if (shift == 0)
    return word;
  return map([](uint32_t a, uint32_t by) { return a >> by; }, word,
             constant(shift));
}

Row Decoder::pack(const std::vector<Row> &elements, unsigned bits) {
  if (elements.size() == 1)
    return elements.front();
  std::vector<Row> pairs;
  for (size_t index = 0; index < elements.size(); index += 2) {
    Row low = elements[index], high = elements[index + 1];
    if (bits == 32)
      pairs.push_back(
          map([](uint32_t a, uint32_t b) { return uint64_t(b) << 32 | a; }, low,
              high));
    else if (bits == 16)
      pairs.push_back(
          map([](uint16_t a, uint32_t b) { return b << 16 | a; }, low, high));
    else
      pairs.push_back(
          map([](uint8_t a, uint32_t b) { return b << 8 | a; }, low, high));
  }
  return pack(pairs, 2 * bits);
}

//===----------------------------------------------------------------------===//
// Control flow
//===----------------------------------------------------------------------===//

void Decoder::endBlock(Control control, Row row, std::vector<Edge> edges) {
  emit(control).rows[0] = row;
  blocks.back().edges = std::move(edges);
  blocks.back().scope = scope;
  blocks.emplace_back();
}

void Decoder::decode(Statement next) {
  statement = std::move(next);
  usedTemporaries = 0;
  lastMap.reset();
  if (getOpcode() == "bra") {
    decodeBranch();
  } else if (statement.guard) {
    // LLVM guards only branches, so others may as well be branched around.
    size_t before = blocks.size() - 1;
    Row guard = use(*statement.guard, kPred);
    endBlock(Control::Branch, guard, {getNextBlock()});
    decodeUnguarded();
    endBlock(Control::Jump, 0, {getNextBlock()});
    blocks[before].edges.push_back({unsigned(blocks.size() - 1), {}});
  } else {
    decodeUnguarded();
  }
  expect(statement.modifiers.empty());
}

void Decoder::decodeBranch() {
  take("uni");
  Edge target{0, getOperand(0).name};
  if (!statement.guard)
    return endBlock(Control::Jump, 0, {target});
  Operand guard = *statement.guard;
  bool isNegated = std::exchange(guard.isNegated, false);
  endBlock(Control::Branch, use(guard, kPred),
           isNegated ? std::vector{getNextBlock(), target}
                     : std::vector{target, getNextBlock()});
}

void Decoder::decodeUnguarded() {
  std::string_view opcode = getOpcode();
  if (opcode == "ret" || opcode == "exit") {
    take("uni");
    endBlock(Control::Exit, 0, {});
  } else if (opcode == "trap") {
    emit([](const Instruction &, Warp &) {
      fail(Status::LaunchFailed, "the kernel trapped");
    });
  } else if (opcode == "brx") {
    take("uni");
    auto table = tables.find(getOperand(1).name);
    expect(take("idx") && table != tables.end());
    std::vector<Edge> edges;
    for (std::string_view label : table->second)
      edges.push_back({0, label});
    endBlock(Control::Switch, use(0, kU32), std::move(edges));
  } else {
    expect(decodeMemoryOp(*this) || decodeWarpOp(*this) ||
           decodeFloatOp(*this) || decodeIntegerOp(*this));
  }
}

unsigned Decoder::resolve(Edge edge, const BasicBlock &from) const {
  if (edge.label.empty())
    return edge.block;
  for (unsigned index = from.scope;; index = scopes[index].parent) {
    const auto &labels = scopes[index].labels;
    if (auto label = labels.find(edge.label); label != labels.end())
      return label->second;
    if (index == 0)
      fail(Status::InvalidPtx, "unknown label '", edge.label, "'");
  }
}

void Decoder::finish() {
  emit(Control::Exit);
  std::vector<std::vector<unsigned>> successors(blocks.size());
  for (size_t index = 0; index < blocks.size(); ++index)
    for (Edge edge : blocks[index].edges)
      successors[index].push_back(resolve(edge, blocks[index]));

  std::vector<unsigned> order = orderBlocks(successors);
  std::vector<uint32_t> places(blocks.size());
  uint32_t size = 0;
  for (unsigned index : order)
    places[index] = std::exchange(size, size + blocks[index].code.size());

  kernel.code.reserve(size);
  for (unsigned index : order) {
    std::vector<uint32_t> targets;
    for (unsigned successor : successors[index])
      targets.push_back(places[successor]);
    std::vector<Instruction> &code = blocks[index].code;
    if (code.back().control == Control::Switch) {
      code.back().immediate = kernel.jumpTables.size();
      kernel.jumpTables.push_back(std::move(targets));
    } else {
      std::ranges::copy(targets, code.back().rows.begin() + 1);
    }
    kernel.code.insert(kernel.code.end(), code.begin(), code.end());
  }
}

} // namespace ingle::emulator
