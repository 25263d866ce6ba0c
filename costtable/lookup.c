#include "parts.h"

/* Returns the candidates in a call's complete layer. */
static inline const costtableStep *findChain(const costtable *table, const costtableRoute *route,
                                             const costtableCall *call) {
  const costtableBucket *bucket = findBucket(route, call->pipeOps, call->bytes);
  const costtableSpan *first = &table->spans[bucket[-1].span];
  return &table->steps[findSpan(first, bucket[1].span - bucket[-1].span + 1, call->bytes)->firstStep];
}

ptrdiff_t costtableCheapest(const costtableCall *call, int algorithm, int protocol) {
  if (algorithm >= call->algorithms || protocol >= call->protocols) return -1;
  ptrdiff_t lastRow = algorithm < 0 ? (ptrdiff_t)call->algorithms - 1 : algorithm;
  ptrdiff_t lastColumn = protocol < 0 ? (ptrdiff_t)call->protocols - 1 : protocol;
  ptrdiff_t best = -1;
  for (ptrdiff_t row = algorithm < 0 ? 0 : algorithm; row <= lastRow; row++) {
    for (ptrdiff_t column = protocol < 0 ? 0 : protocol; column <= lastColumn; column++) {
      ptrdiff_t cell = row * call->protocols + column;
      if (call->costs[cell] >= 0 && (best < 0 || call->costs[cell] < call->costs[best])) best = cell;
    }
  }
  return best;
}

static inline ptrdiff_t findCell(const costtableCall *call, const costtableStep *step) {
  if ((step->algorithm | step->protocol) < 0) return costtableCheapest(call, step->algorithm, step->protocol);
  ptrdiff_t cell = (ptrdiff_t)step->algorithm * call->protocols + step->protocol;
  return step->algorithm < call->algorithms && step->protocol < call->protocols && call->costs[cell] >= 0 ? cell : -1;
}

/* noipa keeps its registers out of costtableApply. */
__attribute__((noipa)) int costtableSearch(void *context, int collective, size_t bytes, int pipeOps, float *costs,
                                           int algorithms, int protocols, int regBuff, int *channels) {
  costtableClient *client = context;
  const costtableCall call = {collective, pipeOps, algorithms, protocols, bytes, costs};
  const costtable *table = &client->table;
  const costtableRoute *route = &table->routes[collective][regBuff != 0];
  const costtableStep *chain = NULL;
  partMerge merge;
  if (needsParts(route, pipeOps)) {
    startMerge(&merge, table, route, &call);
  } else {
    chain = findChain(table, route, &call);
  }
  for (;;) {
    const costtableStep *step = chain ? chain++ : nextCandidate(&merge);
    ptrdiff_t cell = -1;
    if ((step->algorithm & step->protocol) < 0 || (cell = findCell(&call, step)) >= 0) {
      if (client->decided) client->decided(client, &call, step->choice, cell);
      if (cell >= 0) costs[cell] = 0;
      setChannels(channels, step->channels);
      return abiSuccess;
    }
    client->passedOver(client, &call, step->choice);
  }
}

int costtableApply(void *context, int collective, size_t bytes, int pipeOps, float *costs, int algorithms,
                   int protocols, int regBuff, int *channels) {
  costtableClient *client = context;
  if (unlikely(!client || !costs || (unsigned)collective >= abiNumCollectives)) return abiSuccess;
  if (!unlikely(algorithms != abiNumAlgorithms || protocols != abiNumProtocols)) {
    if (unlikely(client->observedApply)) {
      return client->observedApply(client, collective, bytes, pipeOps, costs, algorithms, protocols, regBuff, channels);
    }
    if (answerFromBucket(client, NULL, collective, bytes, pipeOps, costs, regBuff, channels)) return abiSuccess;
  }
  return costtableSearch(client, collective, bytes, pipeOps, costs, algorithms, protocols, regBuff, channels);
}
