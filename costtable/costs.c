#include "costs.h"

enum { anyProtocol = -1, noAlgorithm = -1 };

static ptrdiff_t cheapestExcept(const costtableCall *call, int algorithm, int protocol, int excludedAlgorithm) {
  if (algorithm >= call->algorithms || protocol >= call->protocols) return -1;
  ptrdiff_t firstRow = algorithm < 0 ? 0 : algorithm;
  ptrdiff_t lastRow = algorithm < 0 ? (ptrdiff_t)call->algorithms - 1 : algorithm;
  ptrdiff_t firstColumn = protocol < 0 ? 0 : protocol;
  ptrdiff_t lastColumn = protocol < 0 ? (ptrdiff_t)call->protocols - 1 : protocol;

  ptrdiff_t best = -1;
  for (ptrdiff_t row = firstRow; row <= lastRow; row++) {
    if (row == excludedAlgorithm) continue;
    for (ptrdiff_t column = firstColumn; column <= lastColumn; column++) {
      ptrdiff_t cell = row * call->protocols + column;
      bool offered = call->costs[cell] >= 0;
      if (offered && (best < 0 || call->costs[cell] < call->costs[best])) best = cell;
    }
  }
  return best;
}

ptrdiff_t costtableCheapest(const costtableCall *call, int algorithm, int protocol) {
  return cheapestExcept(call, algorithm, protocol, noAlgorithm);
}

ptrdiff_t costtableCheapestOffRing(const costtableCall *call, int algorithm, int protocol) {
  return cheapestExcept(call, algorithm, protocol, abiRing);
}

bool costtablePenalizesRing(const costtableCall *call) {
  ptrdiff_t ring = costtableCheapest(call, abiRing, anyProtocol);
  return ring >= 0 && costtableOffersBelow(call, call->costs[ring] / costtableRingPenalty);
}
