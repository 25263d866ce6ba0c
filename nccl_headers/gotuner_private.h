/* What the library exports for the gotuner command alone. This header is not installed. */
#ifndef GOTUNER_PRIVATE_H
#define GOTUNER_PRIVATE_H

/* Gives the record of the process's latest init, which record.ParseInit reads. Results and the string's lifetime are
 * as in gotuner.h; before the first init, the result is ncclInvalidArgument. Release 65e6cc4 lacks this function. */
int gotunerGetInitRecord(const char **record);

#endif
