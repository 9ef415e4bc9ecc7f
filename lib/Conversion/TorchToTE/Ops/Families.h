//===- Families.h - The families of ops, one for each file here -*- C++ -*-===//

#ifndef INGLE_LIB_CONVERSION_TORCHTOTE_OPS_FAMILIES_H
#define INGLE_LIB_CONVERSION_TORCHTOTE_OPS_FAMILIES_H

#include "ingle/Conversion/TorchToTE/Arguments.h"

namespace ingle::lowering {

void addAlgebra(Lowerings &table);
void addArithmetic(Lowerings &table);
void addAssembly(Lowerings &table);
void addAttention(Lowerings &table);
void addComplex(Lowerings &table);
void addConvolutions(Lowerings &table);
void addCounting(Lowerings &table);
void addCreation(Lowerings &table);
void addDetection(Lowerings &table);
void addEinsum(Lowerings &table);
void addFormulas(Lowerings &table);
void addFourier(Lowerings &table);
void addFunctions(Lowerings &table);
void addIndexing(Lowerings &table);
void addLevels(Lowerings &table);
void addLists(Lowerings &table);
void addLosses(Lowerings &table);
void addNormalization(Lowerings &table);
void addNumbers(Lowerings &table);
void addPools(Lowerings &table);
void addPositions(Lowerings &table);
void addProducts(Lowerings &table);
void addQuantization(Lowerings &table);
void addRandom(Lowerings &table);
void addRearranging(Lowerings &table);
void addRecurrent(Lowerings &table);
void addReductions(Lowerings &table);
void addResizing(Lowerings &table);
void addSampling(Lowerings &table);
void addScans(Lowerings &table);
void addScatter(Lowerings &table);
void addSegments(Lowerings &table);
void addSequences(Lowerings &table);
void addSolvers(Lowerings &table);
void addSorting(Lowerings &table);
void addSpecial(Lowerings &table);
void addStrides(Lowerings &table);
void addSummaries(Lowerings &table);
void addVariants(Lowerings &table);
void addViews(Lowerings &table);

} // namespace ingle::lowering

#endif // INGLE_LIB_CONVERSION_TORCHTOTE_OPS_FAMILIES_H
