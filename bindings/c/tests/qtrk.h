/* qtrk's interface as a program that was built for qtrk sees it. It owes nothing to beadvox's own header. */
#include <stdbool.h>
#include <stdint.h>

#pragma pack(push, 1)
typedef struct { float x, y; } Point2;
typedef struct { float x, y, z; } Point3;
typedef struct { int32_t left, top; } Corner;
typedef struct { uint32_t frame, stamp; int32_t bead; Point3 start; } Job;
typedef struct { Job job; Point3 at; Point2 com; uint32_t error; float mean; } Result;
typedef struct { float min_radius, radial, angular, roi; } Coverage;
typedef struct {
    int32_t width, height, threads, cuda_device;
    float com_background;
    Coverage z;
    int32_t qi_iterations;
    Coverage qi;
    float qi_angle_growth;
    int32_t xcor_length, xcor_width, xcor_iterations, gauss_iterations;
    float gauss_sigma;
    int32_t downsample;
} Config;
typedef struct { int32_t rings, angles; float radius; } Grid;
typedef struct { Config config; Grid z, qi; } Computed;
typedef struct {
    int32_t beads, columns;
    Point3 scale, offset;
    int32_t write_interval;
    uint32_t frames_in_memory;
    uint8_t is_binary;
} ManagerConfig;
typedef struct { int32_t first, complete, saved, with_info, results, lost, file_errors; } Counters;
#pragma pack(pop)
typedef struct { float *pixels; int32_t width, height; } Image;

enum { U8, U16, F32 };
enum { COM = 0, XCOR = 1, QI = 2, GAUSS = 4, ALIGN = 8, FIND_Z = 16, NORMALISE = 64, BLANK = 128, FOURIER = 256 };

void TestDLLCallConv(int32_t);
void QTrkGetDefaultConfig(Config *);
void QTrkGetComputedConfig(Config *, Computed *);
void *QTrkCreateInstance(Config *);
void QTrkFreeInstance(void *);
void QTrkClearResults(void *);
void QTrkFlush(void *);
void QTrkSetLocalizationMode(void *, int32_t);
void QTrkScheduleLocalization(void *, void *pixels, int32_t pitch, int32_t type, Job *);
int32_t QTrkScheduleFrame(void *, void *pixels, int32_t pitch, int32_t width, int32_t height, Corner *, int32_t count,
                          int32_t type, Job *);
void QTrkSetRadialZLUT(void *, float *, int32_t beads, int32_t planes);
void QTrkGetRadialZLUT(void *, float *);
void QTrkGetRadialZLUTSize(void *, int32_t *beads, int32_t *planes, int32_t *rings);
void QTrkSetRadialWeights(void *, float *);
void QTrkBeginLUT(void *, uint32_t flags);
void QTrkBuildLUT(void *, void *pixels, int32_t pitch, int32_t type, int32_t plane, Point2 *centres);
void QTrkFinalizeLUT(void *);
int32_t QTrkGetResultCount(void *);
int32_t QTrkFetchResults(void *, Result *, int32_t most);
int32_t QTrkGetQueueLength(void *, int32_t *limit);
/* As .NET declares it. */
int32_t QTrkIsIdle(void *);
void QTrkGetProfileReport(void *, char *, int32_t size);
void QTrkGetWarnings(void *, char *, int32_t size);
Corner *QTrkFindBeads(Image *, int32_t left, int32_t top, int32_t size, float spacing, float acceptance, int32_t *count,
                      Image *example);
void QTrkFreeROIPositions(Corner *);

void *RMCreate(const char *trace, const char *info, ManagerConfig *, const char *names);
void RMSetTracker(void *, void *tracker);
void RMDestroy(void *);
void RMFlush(void *);
void RMStoreFrameInfo(void *, int32_t frame, double time, float *columns);
int32_t RMGetBeadResults(void *, int32_t first, int32_t frames, int32_t bead, Result *);
int32_t RMGetResults(void *, int32_t first, int32_t frames, Result *);
void RMGetFrameCounters(void *, Counters *);
void RMRemoveBead(void *, int32_t bead);
void RMGetConfig(void *, ManagerConfig *);

void ComputeRadialProfile(float *, int32_t rings, int32_t angles, float inner, float outer, Point2, Image *,
                          float fallback, bool normalise);
void NormalizeRadialProfile(float *, int32_t rings);
void NormalizeImage(Image *);
void GenerateImageFromLUT(Image *, Image *table, float inner, float outer, Point3, bool spline, int32_t oversampling);
void ApplyPoissonNoise(Image *, float photons, float level);
void ApplyGaussianNoise(Image *, float sigma);
void GenerateGaussianSpotImage(Image *, Point2, float sigma, float total, float background);
double GetPreciseTime(void);
