//===- Int4Weight.h - A matrix in codes of 4 bits ---------------*- C++ -*-===//
//
// A weight has a row of terms for each of its outputs. Each term is divided by
// a factor that the input is multiplied by instead, and each row is rotated.
// The rotated row `n` is then stored as
//
//   scale[n] * multiplier[n, group] * (table[code] - zero)
//
// A code has 4 bits, and a group of 64 codes shares a multiplier of 8. The
// table's entries have 7 bits, so that a lookup gives words for `te.dot`.
//
// Those words hold the terms that `packIntoWords` puts in one. Two neighbouring
// words share a stored one, as the low and the high halves of its bytes.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_LIB_OPTIMIZE_INT4WEIGHT_H
#define INGLE_LIB_OPTIMIZE_INT4WEIGHT_H

#include "ingle/Dialect/TE/Builder/Builder.h"

namespace ingle::te {

/// A matrix of floats, whichever way round it is stored.
struct WeightRows {
  int64_t countRows() const { return tensor.size(1 - termAxis); }
  int64_t countTerms() const { return tensor.size(termAxis); }
  dsl::Scalar load(const dsl::Index &row, const dsl::Index &term) const;

  dsl::Tensor tensor;
  int64_t termAxis;
};

/// A factor from 0 to 1 for each term, which grows with the size of that term
/// in `weights`. Training pairs small weights with large inputs, so dividing by
/// it gives those weights the finer steps that they need.
dsl::Tensor findTermFactors(llvm::ArrayRef<WeightRows> weights);

struct Int4Weight {
  static constexpr int64_t kGroupWords = 16, kGroupTerms = 4 * kGroupWords;
  /// The entry of the table that would stand for 0.
  static constexpr int64_t kZero = 64;
  /// What `unpack` divides the multipliers by.
  static constexpr int64_t kUnpackedStep = 128;

  /// Lays the codes out in panels of `width` rows.
  static Int4Weight quantize(const WeightRows &weight, dsl::Tensor factors,
                             int64_t width);
  /// Gives `rows` zeros at the end of its last axis, to fill whole groups.
  static dsl::Tensor padToGroups(dsl::Tensor rows);

  int64_t countGroups() const { return multipliers.size(1); }
  dsl::Scalar loadMultiplier(const dsl::Index &row,
                             const dsl::Index &group) const;
  /// The table's entries for the word `2 * pair + half` of a group.
  dsl::Scalar loadEntries(const dsl::Index &row, const dsl::Index &group,
                          const dsl::Index &pair, const dsl::Index &half) const;
  /// All entries as [panel, group, word, row in panel], with the multipliers
  /// rounded into them. They keep their 7 bits and their zero.
  dsl::Tensor unpack() const;

  /// [panel, group, pair of words, row in panel]
  dsl::Tensor codes;
  /// [panel, group, row in panel]
  dsl::Tensor multipliers;
  /// [row]. It is not finite if a term of the row is not, and includes the
  /// rotation's gain and the size of an int8 input's step.
  dsl::Tensor scales;
};

} // namespace ingle::te

#endif // INGLE_LIB_OPTIMIZE_INT4WEIGHT_H
