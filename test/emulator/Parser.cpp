//===- Parser.cpp - Reads the text of a PTX module ------------------------===//

#include "Decoder.h"

#include <algorithm>
#include <charconv>

namespace ingle::emulator {
namespace {

/// Splits text into words, strings and single marks. A word keeps its dots, so
/// an opcode and its modifiers are one.
class Lexer {
public:
  explicit Lexer(std::string_view text) : rest(text) { next(); }

  /// Empty at the end.
  std::string_view peek() const { return token; }
  /// Of the last token that was taken.
  uint32_t getLine() const { return takenLine; }

  std::string_view next() {
    takenLine = line;
    skipSpace();
    size_t size = 0;
    while (size < rest.size()) {
      if (isWordCharacter(rest[size]))
        ++size;
      else if (rest.substr(size).starts_with("::"))
        size += 2;
      else
        break;
    }
    if (size == 0 && !rest.empty())
      size = rest.front() == '"' ? getSizeThrough("\"") : 1;
    std::string_view taken = std::exchange(token, rest.substr(0, size));
    rest.remove_prefix(size);
    return taken;
  }

  bool take(std::string_view expected) {
    if (token != expected)
      return false;
    next();
    return true;
  }

  void expect(std::string_view expected) {
    if (!take(expected))
      fail(Status::InvalidPtx, "expected '", expected, "', not '", next(), "'");
  }

  void skipRestOfLine() {
    for (uint32_t last = takenLine; line == last && !token.empty();)
      next();
  }

  void skipThrough(std::string_view last) {
    while (!token.empty() && next() != last)
      continue;
  }

private:
  static bool isWordCharacter(char c) {
    return std::isalnum(static_cast<unsigned char>(c)) || c == '_' ||
           c == '$' || c == '%' || c == '.';
  }

  size_t getSizeThrough(std::string_view end) const {
    size_t place = rest.find(end, 1);
    return place == std::string_view::npos ? rest.size() : place + end.size();
  }

  void skipSpace() {
    while (!rest.empty()) {
      size_t size = 1;
      if (rest.starts_with("//"))
        size = getSizeThrough("\n");
      else if (rest.starts_with("/*"))
        size = getSizeThrough("*/");
      else if (!std::isspace(static_cast<unsigned char>(rest.front())))
        return;
      line += std::ranges::count(rest.substr(0, size), '\n');
      rest.remove_prefix(size);
    }
  }

  std::string_view rest, token;
  uint32_t line = 1, takenLine = 1;
};

struct Variable {
  std::string_view name;
  uint64_t size = 0;
  uint32_t alignment = 0;
  std::vector<std::byte> contents;
};

class Parser {
public:
  Parser(Module &module, int chip)
      : lexer(module.text), module(module), chip(chip) {}

  void parseModule();
  uint32_t getLine() const { return lexer.getLine(); }

private:
  void parseTarget();
  void parseModuleVariable(Space space, bool isExternal);
  void parseEntry();
  uint32_t parseThreadCount();
  void parseBody(Decoder &decoder);
  void parseRegisters(Decoder &decoder, Type type);
  void parseJumpTable(Decoder &decoder, std::string_view name);
  Variable parseVariable();
  Statement parseStatement(std::string_view first);
  Operand parseOperand();
  Operand parseNumber();
  uint64_t parseInteger() { return parseNumber().bits; }

  Lexer lexer;
  Module &module;
  int chip;
  Decoder::Symbols symbols;
  uint32_t sharedBytes = 0;
};

} // namespace

static std::optional<Type> parseDottedType(std::string_view word) {
  return word.starts_with('.') ? Type::parse(word.substr(1)) : std::nullopt;
}

void Parser::parseModule() {
  lexer.expect(".version");
  lexer.next();
  lexer.expect(".target");
  parseTarget();
  lexer.expect(".address_size");
  lexer.expect("64");
  while (!lexer.peek().empty()) {
    bool isExternal = lexer.take(".extern");
    if (!lexer.take(".visible"))
      lexer.take(".weak");
    std::string_view directive = lexer.next();
    if (directive == ".entry")
      parseEntry();
    else if (directive == ".global")
      parseModuleVariable(Space::Global, isExternal);
    else if (directive == ".const")
      parseModuleVariable(Space::Const, isExternal);
    else if (directive == ".shared")
      parseModuleVariable(Space::Shared, isExternal);
    else if (directive == ".file" || directive == ".pragma")
      lexer.skipRestOfLine();
    else if (directive == ".section")
      lexer.skipThrough("}");
    else
      fail(Status::InvalidPtx, "unsupported directive");
  }
}

void Parser::parseTarget() {
  std::string_view name = lexer.next();
  int target = 0;
  if (name.starts_with("sm_"))
    std::from_chars(name.data() + 3, name.data() + name.size(), target);
  // An "a" ties code to its chip, and an "f" to the chip's family.
  bool canRun = target > 0 && target <= chip &&
                (!name.ends_with('a') || target == chip) &&
                (!name.ends_with('f') || target / 10 == chip / 10);
  if (!canRun)
    fail(Status::InvalidPtx, "a device of compute capability ", chip / 10, ".",
         chip % 10, " cannot run code for ", name);
  lexer.skipRestOfLine();
}

Variable Parser::parseVariable() {
  Variable variable;
  uint32_t elementBytes = 0;
  while (lexer.peek().starts_with('.')) {
    std::string_view word = lexer.next();
    if (std::optional<Type> type = parseDottedType(word))
      elementBytes = type->bits / 8;
    else if (word == ".align" && !elementBytes)
      variable.alignment = parseInteger();
    else if (word == ".align") // Of what a parameter points to.
      parseInteger();
    else if (word != ".ptr" && word != ".global")
      fail(Status::InvalidPtx, "unsupported attribute '", word, "'");
  }
  if (!elementBytes)
    fail(Status::InvalidPtx, "expected a type");
  variable.alignment = std::max(variable.alignment, elementBytes);
  variable.name = lexer.next();
  variable.size = elementBytes;
  while (lexer.take("[")) {
    variable.size *= lexer.peek() == "]" ? 0 : parseInteger();
    lexer.expect("]");
  }

  if (lexer.take("=")) {
    bool isList = lexer.take("{");
    do {
      uint64_t bits = parseInteger();
      for (uint32_t index = 0; index < elementBytes; ++index)
        variable.contents.push_back(std::byte(bits >> 8 * index));
    } while (lexer.take(","));
    if (isList)
      lexer.expect("}");
    variable.size = std::max<uint64_t>(variable.size, variable.contents.size());
  }
  return variable;
}

void Parser::parseModuleVariable(Space space, bool isExternal) {
  Variable variable = parseVariable();
  lexer.expect(";");
  variable.contents.resize(variable.size);
  auto align = [&](uint64_t offset) {
    return offset + -offset % variable.alignment;
  };
  Symbol symbol{space, std::nullopt, variable.alignment};
  if (isExternal) {
    if (space != Space::Shared)
      fail(Status::InvalidPtx, "nothing defines '", variable.name, "'");
  } else if (space == Space::Shared) {
    symbol.address = kSharedBase + align(sharedBytes);
    sharedBytes = align(sharedBytes) + variable.size;
  } else if (space == Space::Const) {
    std::vector<std::byte> &bank = module.constantBank;
    bank.resize(align(bank.size()));
    symbol.address = bank.size();
    bank.insert(bank.end(), variable.contents.begin(), variable.contents.end());
  } else {
    uint64_t base = module.memory.reserve(variable.size, module.device);
    module.globals.push_back(base);
    module.memory.commit(base);
    module.memory.find(base)->bytes = std::move(variable.contents);
    symbol.address = base;
  }
  symbols[variable.name] = symbol;
}

uint32_t Parser::parseThreadCount() {
  uint32_t count = parseInteger();
  while (lexer.take(","))
    count *= parseInteger();
  return count;
}

void Parser::parseEntry() {
  Kernel &kernel = module.kernels.emplace_back();
  kernel.name = lexer.next();
  kernel.staticSharedBytes = sharedBytes;
  Decoder decoder(kernel, symbols);

  lexer.expect("(");
  while (lexer.take(".param")) {
    Variable parameter = parseVariable();
    decoder.declareVariable(parameter.name, Space::Param, parameter.size,
                            parameter.alignment);
    lexer.take(",");
  }
  lexer.expect(")");

  while (true) {
    if (lexer.take(".maxntid"))
      kernel.maxThreads = std::min(kernel.maxThreads, parseThreadCount());
    else if (lexer.take(".reqntid"))
      kernel.requiredThreads = parseThreadCount();
    else if (lexer.take(".minnctapersm") || lexer.take(".maxnreg"))
      parseInteger();
    else
      break;
  }
  lexer.expect("{");
  parseBody(decoder);
  decoder.finish();
}

void Parser::parseBody(Decoder &decoder) {
  decoder.pushScope();
  while (!lexer.take("}")) {
    std::string_view word = lexer.next();
    if (word.empty()) {
      fail(Status::InvalidPtx, "expected '}'");
    } else if (word == "{") {
      parseBody(decoder);
    } else if (word.starts_with(".reg")) {
      // Inline assembly may leave out the space before the type.
      std::optional<Type> type =
          parseDottedType(word == ".reg" ? lexer.next() : word.substr(4));
      if (!type)
        fail(Status::InvalidPtx, "unsupported type");
      parseRegisters(decoder, *type);
    } else if (word == ".local" || word == ".shared") {
      Variable variable = parseVariable();
      lexer.expect(";");
      decoder.declareVariable(variable.name,
                              word == ".local" ? Space::Local : Space::Shared,
                              variable.size, variable.alignment);
    } else if (word == ".loc" || word == ".pragma") {
      lexer.skipRestOfLine();
    } else if (lexer.take(":")) {
      if (lexer.take(".branchtargets"))
        parseJumpTable(decoder, word);
      else
        decoder.declareLabel(word);
    } else if (word != ";") {
      decoder.decode(parseStatement(word));
    }
  }
  decoder.popScope();
}

void Parser::parseRegisters(Decoder &decoder, Type type) {
  do {
    std::string_view name = lexer.next();
    std::optional<uint64_t> count;
    if (lexer.take("<")) {
      count = parseInteger();
      lexer.expect(">");
    }
    decoder.declareRegister(name, type, count);
  } while (lexer.take(","));
  lexer.expect(";");
}

void Parser::parseJumpTable(Decoder &decoder, std::string_view name) {
  std::vector<std::string_view> labels;
  do
    labels.push_back(lexer.next());
  while (lexer.take(","));
  lexer.expect(";");
  decoder.declareJumpTable(name, std::move(labels));
}

Statement Parser::parseStatement(std::string_view first) {
  Statement statement;
  statement.line = lexer.getLine();
  if (first == "@") {
    statement.guard = parseOperand();
    first = lexer.next();
  }
  size_t dot = first.find('.');
  statement.opcode = first.substr(0, dot);
  while (dot != std::string_view::npos) {
    first.remove_prefix(dot + 1);
    dot = first.find('.');
    statement.modifiers.push_back(first.substr(0, dot));
  }
  if (lexer.peek() != ";") {
    do
      statement.operands.push_back(parseOperand());
    while (lexer.take(","));
  }
  lexer.expect(";");
  return statement;
}

Operand Parser::parseOperand() {
  Operand operand;
  if (lexer.take("{")) {
    operand.kind = Operand::List;
    do
      operand.elements.push_back(parseOperand());
    while (lexer.take(","));
    lexer.expect("}");
    return operand;
  }
  if (lexer.take("[")) {
    operand.kind = Operand::Address;
    operand.elements.push_back(parseOperand());
    lexer.expect("]");
    return operand;
  }
  std::string_view word = lexer.peek();
  if (word.empty() || word == "-" || std::isdigit(word.front()))
    return parseNumber();

  operand.isNegated = lexer.take("!");
  operand.name = lexer.next();
  if (lexer.take("+") || lexer.peek() == "-")
    operand.bits = parseInteger();
  if (!lexer.take("|"))
    return operand;
  Operand pair;
  pair.kind = Operand::List;
  pair.elements = {operand, parseOperand()};
  return pair;
}

Operand Parser::parseNumber() {
  bool isNegative = lexer.take("-");
  std::string_view word = lexer.next(), digits = word;
  Operand number;
  number.kind = Operand::Integer;
  int base = 10;
  if (word.size() > 1 && word.front() == '0') {
    char mark = std::tolower(word[1]);
    base = mark == 'b' ? 2 : std::isalpha(mark) ? 16 : 8;
    digits.remove_prefix(base == 8 ? 0 : 2);
    if (mark == 'f' || mark == 'd')
      number.kind = mark == 'f' ? Operand::Single : Operand::Double;
  }
  if (digits.ends_with('U'))
    digits.remove_suffix(1);

  const char *end = digits.data() + digits.size();
  std::from_chars_result result;
  if (word.find('.') != std::string_view::npos) {
    double value = 0;
    result = std::from_chars(end - word.size(), end, value);
    number.kind = Operand::Double;
    number.bits = std::bit_cast<uint64_t>(isNegative ? -value : value);
  } else {
    result = std::from_chars(end - digits.size(), end, number.bits, base);
    number.bits = isNegative ? -number.bits : number.bits;
  }
  if (result.ec != std::errc() || result.ptr != end)
    fail(Status::InvalidPtx, "expected a number, not '", word, "'");
  return number;
}

std::shared_ptr<Module> Module::parse(const char *ptx, int chip,
                                      DeviceMemory &memory, int device) {
  auto module = std::make_shared<Module>(ptx, memory, device);
  Parser parser(*module, chip);
  try {
    parser.parseModule();
  } catch (const Error &error) {
    fail(error.status, "line ", parser.getLine(), ": ", error.what(), ": ",
         module->getLine(parser.getLine()));
  }
  return module;
}

Module::~Module() {
  for (uint64_t base : globals)
    memory.release(base);
}

std::string_view Module::getLine(uint32_t line) const {
  std::string_view rest = text;
  while (--line > 0)
    rest.remove_prefix(rest.find('\n') + 1);
  rest.remove_prefix(std::min(rest.find_first_not_of(" \t"), rest.size()));
  return rest.substr(0, rest.find('\n'));
}

} // namespace ingle::emulator
