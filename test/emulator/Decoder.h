//===- Decoder.h - From PTX statements to instructions ----------*- C++ -*-===//

#ifndef INGLE_TEST_EMULATOR_DECODER_H
#define INGLE_TEST_EMULATOR_DECODER_H

#include "Warp.h"

#include <optional>
#include <unordered_map>
#include <utility>

namespace ingle::emulator {

struct Type {
  enum Kind { Predicate, Bits, Unsigned, Signed, Float, BFloat, TensorFloat };

  static std::optional<Type> parse(std::string_view name);

  bool isFloat() const { return kind >= Float; }
  bool isSigned() const { return kind == Signed; }
  bool isWide() const { return bits == 64; }
  Type getElement() const { return {kind, isPair ? bits / 2 : bits}; }
  bool operator==(const Type &) const = default;

  Kind kind;
  /// Of both elements, in a pair such as f16x2.
  unsigned bits;
  bool isPair = false;
};

inline constexpr Type kPred{Type::Predicate, 1}, kU32{Type::Unsigned, 32},
    kU64{Type::Unsigned, 64}, kF32{Type::Float, 32}, kF64{Type::Float, 64};

struct Operand {
  /// A List is `{a, b}` or `p|q`. An Address is a name or a number in brackets.
  enum Kind { Name, Integer, Single, Double, List, Address };

  Kind kind = Name;
  std::string_view name;
  /// A number's, or the offset from a name.
  uint64_t bits = 0;
  bool isNegated = false;
  std::vector<Operand> elements;
};

struct Statement {
  uint32_t line = 0;
  std::optional<Operand> guard;
  std::string_view opcode;
  std::vector<std::string_view> modifiers;
  std::vector<Operand> operands;
};

/// A variable or a parameter.
struct Symbol {
  Space space;
  /// Within its space. Dynamic shared memory has none until it is used.
  std::optional<uint64_t> address;
  uint32_t alignment = 1;
};

/// The handler that applies a lambda without captures to every lane. The
/// lambda's signature says how to read and write the rows.
template <typename CallOperator>
struct LaneMap;

template <typename Fn, typename Result, typename... Args>
struct LaneMap<Result (Fn::*)(Args...) const> {
  static constexpr unsigned kResultRows = sizeof(Result) == 8 ? 2 : 1;
  static constexpr size_t kArity = sizeof...(Args);

  static void run(const Instruction &instruction, Warp &warp) {
    apply(instruction, warp, std::index_sequence_for<Args...>());
  }

private:
  template <typename T>
  static T read(const Lanes *row, unsigned lane) {
    if constexpr (sizeof(T) == 8)
      return std::bit_cast<T>(uint64_t(row[1][lane]) << 32 | row[0][lane]);
    else if constexpr (sizeof(T) == 4)
      return std::bit_cast<T>(row[0][lane]);
    else
      return T(row[0][lane]);
  }

  template <size_t... Index>
  static void apply(const Instruction &instruction, Warp &warp,
                    std::index_sequence<Index...>) {
    const Lanes *sources[] = {warp.rows + instruction.rows[Index + 1]...};
    Lanes results[kResultRows];
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      Result result = Fn()(read<Args>(sources[Index], lane)...);
      if constexpr (sizeof(Result) == 8) {
        results[0][lane] = std::bit_cast<uint64_t>(result);
        results[1][lane] = std::bit_cast<uint64_t>(result) >> 32;
      } else if constexpr (sizeof(Result) == 4) {
        results[0][lane] = std::bit_cast<uint32_t>(result);
      } else {
        results[0][lane] = +result;
      }
    }
    for (unsigned part = 0; part < kResultRows; ++part)
      warp.write(instruction.rows[0] + part, results[part]);
  }
};

/// Builds one kernel. The parser feeds it declarations and statements, and the
/// decoder of each opcode asks it about the current statement.
class Decoder {
public:
  using Symbols = std::unordered_map<std::string_view, Symbol>;

  Decoder(Kernel &kernel, const Symbols &moduleSymbols);

  void pushScope();
  void popScope();
  /// With a `count`, `name` is the prefix of that many registers.
  void declareRegister(std::string_view name, Type type,
                       std::optional<uint64_t> count);
  /// Finds the variable a place in the parameters, or shared or local memory.
  void declareVariable(std::string_view name, Space space, uint32_t size,
                       uint32_t alignment);
  void declareLabel(std::string_view name);
  void declareJumpTable(std::string_view name,
                        std::vector<std::string_view> labels);
  void decode(Statement next);
  void finish();

  // The statement. Decoding fails unless something takes each modifier.

  std::string_view getOpcode() const { return statement.opcode; }
  bool has(std::string_view modifier) const;
  bool take(std::string_view modifier);
  /// Takes the modifier only if it is the first that is left.
  bool takeNext(std::string_view modifier);
  /// The index of the choice that the statement has.
  std::optional<unsigned>
  takeOneOf(std::initializer_list<std::string_view> choices);
  std::optional<Type> peekType() const;
  bool hasFloatType() const;
  Type takeType();
  size_t getOperandCount() const { return statement.operands.size(); }
  const Operand &getOperand(size_t index) const;
  /// The elements of a list, or else the operand itself.
  std::vector<Operand> getElements(size_t index) const;
  uint64_t getInteger(size_t index) const;
  [[noreturn]] void
  reject(const char *reason = "unsupported instruction") const;
  void expect(bool condition) const {
    if (!condition)
      reject();
  }

  // Its values.

  Row use(const Operand &operand, Type type);
  Row use(size_t index, Type type) { return use(getOperand(index), type); }
  /// The width of a register, or 0 for any other operand.
  unsigned getRegisterBits(const Operand &operand);
  const Symbol *findSymbol(std::string_view name);
  /// The row of a register that a handler will write a value of `type` to.
  Row getTarget(const Operand &operand, Type type);
  /// Assigns to a register, which may be wider than `type`. Nothing may use
  /// `value` after this.
  void define(const Operand &operand, Type type, Row value);
  void define(size_t index, Type type, Row value) {
    define(getOperand(index), type, value);
  }
  Row constant(uint64_t bits);
  /// Two rows, which last until the next statement.
  Row temporary();

  // Its code.

  Instruction &emit(Instruction::Handler handler);
  Instruction &emit(Control control);
  /// Makes lanes wait for those of their mask. Unless the instruction
  /// `needsAll`, lanes that have exited do not count.
  void converge(Row mask, bool needsAll);
  template <typename Fn, typename... Rows>
  Row map(Fn, Rows... sources) {
    using Map = LaneMap<decltype(&Fn::operator())>;
    static_assert(Map::kArity == sizeof...(Rows));
    Row result = temporary();
    emit(Map::run).rows = {result, sources...};
    lastMap = {result, Map::kResultRows};
    return result;
  }
  void copy(Row target, Row value, bool isWide);
  /// Gives the spare bits of a narrow integer's row their sign or zero.
  Row extendToWord(Row value, Type type);
  Row extendToWide(Row value, Type type);
  /// Element `index` of a value that packs elements of this many `bits`.
  Row extract(Row value, unsigned index, unsigned bits);
  Row pack(const std::vector<Row> &elements, unsigned bits);

  Kernel &kernel;

private:
  struct Register {
    Row row;
    unsigned bits;
  };
  struct Scope {
    unsigned parent = 0;
    std::unordered_map<std::string_view, Register> registers;
    std::unordered_map<std::string_view, std::pair<uint64_t, Type>> ranges;
    std::unordered_map<std::string_view, unsigned> labels;
    Symbols symbols;
  };
  /// A label can be looked up only once its scope is complete.
  struct Edge {
    unsigned block = 0;
    std::string_view label;
  };
  /// Its last instruction alone leaves it.
  struct BasicBlock {
    std::vector<Instruction> code;
    std::vector<Edge> edges;
    unsigned scope = 0;
  };

  Row addRows(unsigned count);
  std::optional<Register> findRegister(std::string_view name);
  uint64_t getAddress(const Symbol &symbol);
  Edge getNextBlock() const { return {unsigned(blocks.size()), {}}; }
  void endBlock(Control control, Row row, std::vector<Edge> edges);
  void decodeBranch();
  void decodeUnguarded();
  unsigned resolve(Edge edge, const BasicBlock &from) const;

  Statement statement;
  std::vector<Scope> scopes;
  unsigned scope = 0;
  std::vector<BasicBlock> blocks;
  std::unordered_map<std::string_view, std::vector<std::string_view>> tables;
  std::unordered_map<uint64_t, Row> constants;
  std::vector<Row> temporaries;
  size_t usedTemporaries = 0;
  bool usesDynamicShared = false;
  /// The first row and the count that the last instruction writes, if it is a
  /// map.
  std::optional<std::pair<Row, unsigned>> lastMap;
};

// Each of these returns false if the statement is not of its family.
bool decodeFloatOp(Decoder &decoder);
bool decodeIntegerOp(Decoder &decoder);
bool decodeMemoryOp(Decoder &decoder);
bool decodeWarpOp(Decoder &decoder);

/// A comparison is the set of the relations that satisfy it.
enum Relation : uint32_t { Less = 1, Equal = 2, Greater = 4, Unordered = 8 };
Row compareFloats(Decoder &decoder, Type type, Row a, Row b, Row relations,
                  bool flushes);

template <typename T>
inline constexpr auto kCompare = [](T a, T b, uint32_t relations) {
  uint32_t relation = a < b    ? Less
                      : a == b ? Equal
                      : a > b  ? Greater
                               : Unordered;
  return (relation & relations) != 0;
};

} // namespace ingle::emulator

#endif // INGLE_TEST_EMULATOR_DECODER_H
