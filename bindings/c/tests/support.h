/* Checks, and the reference data in tests/data/tracking. Each test program takes that folder as its argument. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *data_folder;
static int checks, failures;

#define CHECK(condition) check((condition), #condition, __FILE__, __LINE__)
/* It fails for NaN. */
#define CHECK_NEAR(found, expected, tolerance) check_near((found), (expected), (tolerance), #found, __FILE__, __LINE__)

static inline void check(int holds, const char *text, const char *file, int line) {
    checks++;
    if (!holds && failures++ < 40) printf("%s:%d: failed: %s\n", file, line, text);
}

static inline void check_near(double found, double expected, double tolerance, const char *text, const char *file,
                              int line) {
    char message[200];
    snprintf(message, sizeof message, "%s is %.6f, not %.6f", text, found, expected);
    check(fabs(found - expected) <= tolerance, message, file, line);
}

static inline int report(const char *program) {
    printf("%s, %d bits: %d of %d checks passed\n", program, (int)(8 * sizeof(void *)), checks - failures, checks);
    return failures != 0 || checks == 0;
}

/* The whole file, with a zero after it. */
static inline char *read_file(const char *path, size_t *size) {
    FILE *file = fopen(path, "rb");
    if (!file) {
        printf("cannot open %s\n", path);
        exit(1);
    }
    fseek(file, 0, SEEK_END);
    *size = (size_t)ftell(file);
    rewind(file);
    char *bytes = calloc(*size + 1, 1);
    *size = fread(bytes, 1, *size, file);
    fclose(file);
    return bytes;
}

static inline char *read_data(const char *name, const char *extension, size_t *size) {
    char path[1024];
    snprintf(path, sizeof path, "%s/%s.%s", data_folder, name, extension);
    return read_file(path, size);
}

/* The values of an NPY file of version 1. */
static inline void *read_npy(const char *name, size_t *size) {
    unsigned char *bytes = (unsigned char *)read_data(name, "npy", size);
    size_t header = 10 + bytes[8] + 256 * (size_t)bytes[9];
    *size -= header;
    return bytes + header;
}

/* What qtrk found in a ROI, and where the bead really is. */
typedef struct {
    double mean, com_x, com_y, x, y, z, boundary, true_x, true_y, true_z;
} Golden;

static inline Golden *read_goldens(const char *name, int *count) {
    size_t size;
    char *line = read_data(name, "csv", &size);
    Golden *rows = calloc(size, sizeof(Golden));
    for (*count = 0; (line = strchr(line, '\n')) && *++line; ++*count) {
        double values[10] = {0};
        char *field = strchr(line, ',');
        for (int column = 0; column < 10 && *field == ','; column++) values[column] = strtod(field + 1, &field);
        memcpy(&rows[*count], values, sizeof values);
    }
    return rows;
}
