//===- Heap.h - Python's objects, as they are at compile time ---*- C++ -*-===//
//
// Whatever a program can change is a cell, which holds a value of the new,
// functional code. A write gives the cell another value. Where it is unknown
// whether two cells are one, a write to either makes the other stale, and only
// a later read of that one is refused.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_DIALECT_TORCH_TRANSFORMS_HEAP_H
#define INGLE_LIB_DIALECT_TORCH_TRANSFORMS_HEAP_H

#include "Utils.h"
#include "Views.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"

#include <deque>

namespace ingle::torch {

struct Cell;

/// What a value of the old code stands for. It never changes.
struct Object {
  enum Kind : uint8_t {
    Unset,  ///< `prim.Uninitialized`, which no path that runs ever reads.
    Plain,  ///< The immutable `value`.
    Opaque, ///< A tensor or a container that is, as a whole, in `cell`.
    Viewed, ///< `view` of the tensor `base`.
    Tuple,  ///< `parts`.
    List,   ///< A list whose `cell` holds its elements as a Tuple.
  };
  Kind kind = Unset;
  /// Has no `!torch.tensor` in it. Null if the object is Unset.
  mlir::Type type = nullptr;
  mlir::Value value = nullptr;
  Cell *cell = nullptr;
  Object *base = nullptr;
  View view = {};
  llvm::SmallVector<Object *, 0> parts = {};
  /// How many views lie between this and a cell.
  unsigned depth = 0;
  /// Whether one of them may give several elements the same memory.
  bool repeats = false;
  unsigned birth = 0;
};

struct Cell {
  struct State {
    Object *content = nullptr;
    /// A write that may or may not have changed this cell.
    mlir::Operation *staleAfter = nullptr;
  };
  State state;
  mlir::Type type;
  mlir::Location loc;
  unsigned birth;
  /// Whether it belongs to a List.
  bool isList = false;
  /// Whether it is where objects meet, and one of them `repeats`.
  bool repeats = false;
  /// The op of the old code that made the List.
  mlir::Operation *maker = nullptr;
  /// An op that may have changed it in place.
  mlir::Operation *writer = nullptr;
  /// The path of the slot that it stands for, if any.
  mlir::StringAttr slotName = nullptr;
  /// The cells that this one may be, be a part of, or hold; and the reverse.
  llvm::SmallSetVector<Cell *, 2> sources = {};
  llvm::SmallVector<Cell *, 2> takers = {};
};

using Cells = llvm::SetVector<Cell *>;
using CellStates = llvm::MapVector<Cell *, Cell::State>;

/// An error that waits until the assumptions behind it are known to hold.
struct Refusal {
  mlir::Location loc;
  std::string cause;
  std::string workaround;
  llvm::SmallVector<std::pair<mlir::Location, std::string>, 0> notes = {};
};

/// What all functions learn together. A round that revises an assumption is
/// thrown away, with its refusals.
struct Findings {
  llvm::SmallVector<Refusal, 0> refusals;
  /// The lists whose elements cannot be followed one by one.
  llvm::DenseSet<mlir::Operation *> opaqueLists;
  bool revised = false;
  CopyBudget budget;
  bool outOfBudget = false;

  /// Counts one step. False, after an error, once there have been too many.
  bool spend(mlir::Location loc) {
    outOfBudget = outOfBudget || mlir::failed(budget.spend(1, loc));
    return !outOfBudget;
  }
};

/// How objects that meet after a branch, or at the head of a loop, become one.
struct Join {
  enum Kind : uint8_t {
    Same,  ///< They are one object, and nothing need be passed.
    Parts, ///< They are tuples or lists, and are joined by element.
    Whole, ///< They are passed as one value.
  };
  Kind kind = Same;
  mlir::Type type = nullptr;
  bool isMutable = false;
  /// Its sources are the cells that the joint object may be.
  Cell *origins = nullptr;
  std::vector<Join> parts = {};
};

/// `type` with `!torch.vtensor` in place of each `!torch.tensor`.
mlir::Type freeze(mlir::Type type);
/// Whether a value of this type may be, or hold, something that can change.
bool isMutable(mlir::Type type);
/// `cells`, and every cell that they may be, be a part of, or hold.
Cells addSources(Cells cells);

class Heap {
public:
  Heap(mlir::MLIRContext *context, Findings &findings)
      : builder(context), findings(findings), unset(make({})) {}

  /// Where the new code goes.
  mlir::OpBuilder builder;
  Findings &findings;

  Object *getUnset() const { return unset; }
  Object *makePlain(mlir::Value value);
  Object *makeOpaque(mlir::Value value, llvm::ArrayRef<Cell *> sources = {});
  Object *makeView(Object *base, const View &view, mlir::Value value);
  Object *makeTuple(mlir::Type type, llvm::ArrayRef<Object *> parts);
  Object *makeList(mlir::Type type, llvm::ArrayRef<Object *> parts,
                   mlir::Location loc);
  Cell *makeCell(Object *content, mlir::Type type, mlir::Location loc);

  /// The elements of a Tuple or a List.
  llvm::ArrayRef<Object *> getParts(Object *object, mlir::Location loc);
  /// Adds the cells of `object` and of its elements. Those of Lists matter only
  /// to what may itself be a list.
  void collectCells(Object *object, Cells &cells, bool withLists = true);

  /// The present value of `object`, of a subtype of `type` if that is given.
  mlir::Value read(Object *object, mlir::Location loc, mlir::Type type = {});
  /// Gives a tensor, and so what it is a view of, new elements.
  void write(Object *tensor, mlir::Value value, mlir::Operation *writer);
  /// Gives a List new elements.
  void write(Object *list, llvm::ArrayRef<Object *> parts,
             mlir::Operation *writer);
  /// Notes that `writer` has changed an Opaque container, which now holds
  /// `added` too.
  void noteChange(Object *container, const Cells &added,
                  mlir::Operation *writer);
  /// Asks for another round in which the list is Opaque, or else refuses.
  void giveUpOnList(Cell *list, mlir::Location loc, llvm::StringRef what);

  void setState(Cell *cell, Cell::State state);
  void setContent(Cell *cell, Object *content) {
    setState(cell, {content, cell->state.staleAfter});
  }
  unsigned getTime() const { return time; }
  unsigned getNumWrites() const { return numWrites; }

  /// Starts code that may not run.
  void enter(unsigned start) { frames.push_back({start, {}}); }
  /// Undoes what has happened since then to the cells made before `start`, and
  /// gives the states that they had reached.
  CellStates leave();
  /// Redoes such changes, or undoes them again.
  static void toggle(CellStates &changes);

  /// Makes `join` fit `first` and `other`, both of type `declared`. The lists
  /// in `changing` cannot be split. Returns whether the join had to change.
  bool widen(Join &join, Object *first, Object *other, mlir::Type declared,
             const Cells &changing);
  /// Appends the values by which `object` passes through `join`.
  void pass(Join &join, Object *object, mlir::Location loc,
            llvm::SmallVectorImpl<mlir::Value> &values);
  /// Appends the types of those values.
  static void getTypes(const Join &join,
                       llvm::SmallVectorImpl<mlir::Type> &types);
  /// The object that comes out of `join`. Takes values from the front.
  Object *receive(Join &join, Object *first, mlir::Location loc,
                  mlir::ValueRange &values);

private:
  struct Frame {
    unsigned start;
    CellStates saved;
  };

  Object *make(Object object);
  Object *getContent(Cell *cell, mlir::Location loc);
  Object *getPart(Object *object, size_t index);
  Cell *getOrigins(Join &join, mlir::Location loc);
  void spoilAliases(Cell *cell, mlir::Operation *writer, bool onlyLists);

  unsigned time = 0;
  unsigned numWrites = 0;
  std::deque<Object> objects;
  std::deque<Cell> cells;
  std::vector<Frame> frames;
  Object *unset;
};

} // namespace ingle::torch

#endif // INGLE_LIB_DIALECT_TORCH_TRANSFORMS_HEAP_H
