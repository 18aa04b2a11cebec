/* qtrk's interface against qtrk's own results. With BEADVOX_QTRK_PRESET set, against the truth instead. */
#include "qtrk.h"
#include "support.h"

enum { SIDE = 64, PIXELS = SIDE * SIDE, PITCH = 2 * SIDE, RINGS = 93, MOST_ROIS = 96 };

static uint16_t *beads;
static Golden *goldens;
static Result results[MOST_ROIS];

/* The goldens were made with five iterations. */
static Config config_for(int width, int height) {
    Config config;
    QTrkGetDefaultConfig(&config);
    config.width = width, config.height = height, config.qi_iterations = 5;
    return config;
}

static void *tracker_with(Config config, int mode) {
    void *tracker = QTrkCreateInstance(&config);
    QTrkSetLocalizationMode(tracker, mode);
    return tracker;
}

static const char *warnings_of(void *tracker) {
    static char text[2000];
    QTrkGetWarnings(tracker, text, sizeof text);
    return text;
}

static void wait_until_idle(void *tracker) {
    QTrkFlush(tracker);
    while (!QTrkIsIdle(tracker)) {}
}

/* Fills `results` in the order of the ROIs. */
static void track(void *tracker, void *rois, int count, int pitch, int height, int type) {
    for (int i = 0; i < count; i++) {
        Job job = {.frame = i, .stamp = 1000 + i};
        QTrkScheduleLocalization(tracker, (char *)rois + i * pitch * height, pitch, type, &job);
    }
    wait_until_idle(tracker);
    CHECK(QTrkGetResultCount(tracker) == count);
    for (Result result; QTrkFetchResults(tracker, &result, 1);) results[result.job.frame] = result;
}

/* Frees the tracker. */
static void check_case(const char *name, const char *rois, void *tracker, int width, int height, int type, int has_z) {
    size_t size;
    int count, earlier_failures = failures;
    Golden *expected = read_goldens(name, &count);
    track(tracker, read_npy(rois, &size), count, width << type, height, type);
    for (int i = 0; i < count; i++) {
        CHECK_NEAR(results[i].at.x, expected[i].x, 0.001);
        CHECK_NEAR(results[i].at.y, expected[i].y, 0.001);
        CHECK_NEAR(results[i].at.z, has_z ? expected[i].z : 0, 0.001);
        CHECK_NEAR(results[i].com.x, expected[i].com_x, 0.001);
        CHECK_NEAR(results[i].com.y, expected[i].com_y, 0.001);
        CHECK_NEAR(results[i].mean, expected[i].mean, 1e-4 * expected[i].mean);
        CHECK(results[i].job.stamp == 1000u + i);
        CHECK(results[i].error == expected[i].boundary || (!has_z && !isnan(expected[i].z)));
    }
    CHECK(!*warnings_of(tracker));
    if (failures > earlier_failures) printf("in the case %s\n", name);
    QTrkFreeInstance(tracker);
}

static void the_settings_are_qtrks(void) {
    Config config;
    Computed computed;
    TestDLLCallConv(1);
    QTrkGetDefaultConfig(&config);
    CHECK(sizeof config == 84 && sizeof computed == 108 && sizeof(Result) == 52 && sizeof(ManagerConfig) == 41);
    CHECK(config.width == 150 && config.qi_iterations == 4 && config.cuda_device == -2 && config.gauss_sigma == 4);
    config = config_for(51, 51);
    QTrkGetComputedConfig(&config, &computed);
    CHECK(computed.z.rings == 72 && computed.z.angles == 109 && computed.z.radius == 25);
    CHECK(computed.qi.rings == 64 && computed.qi.angles == 27 && computed.config.width == 51);
    config = config_for(226, 226);
    QTrkGetComputedConfig(&config, &computed);
    CHECK(computed.z.angles == 497);
}

static void each_method_gives_qtrks_numbers(void) {
    check_case("syn51", "syn51", tracker_with(config_for(51, 51), QI), 51, 51, F32, 0);
    check_case("syn48x40", "syn48x40", tracker_with(config_for(48, 40), QI), 48, 40, U8, 0);
    Config config = config_for(SIDE, SIDE);
    config.com_background = 0.5f;
    check_case("syn64.com", "syn64", tracker_with(config, COM), SIDE, SIDE, U16, 0);
    config = config_for(SIDE, SIDE), config.qi_angle_growth = 1.3f;
    check_case("syn64.angstep", "syn64", tracker_with(config, QI), SIDE, SIDE, U16, 0);
    config = config_for(SIDE, SIDE), config.qi.roi = 0.6f;
    check_case("syn64_edge.cov06", "syn64_edge", tracker_with(config, QI), SIDE, SIDE, U8, 0);
    config = config_for(SIDE, SIDE), config.xcor_length = 48, config.xcor_width = 16;
    check_case("syn64.xcor", "syn64", tracker_with(config, XCOR | QI), SIDE, SIDE, U16, 0);
    config = config_for(24, 24), config.gauss_sigma = 2;
    check_case("spot24", "spot24", tracker_with(config, GAUSS), 24, 24, U16, 0);
}

static int build_table(void *tracker) {
    size_t size;
    uint16_t *stack = read_npy("syn64_zstack", &size);
    int planes = (int)(size / (2 * PIXELS));
    QTrkSetRadialZLUT(tracker, NULL, 1, planes);
    QTrkBeginLUT(tracker, 0);
    for (int plane = 0; plane < planes; plane++) QTrkBuildLUT(tracker, stack + plane * PIXELS, PITCH, U16, plane, NULL);
    QTrkFinalizeLUT(tracker);
    return planes;
}

static void tables_are_built_and_matched_as_by_qtrk(void) {
    size_t size;
    float *qtrks = read_npy("syn64.lut", &size), *ours = malloc(size);
    void *tracker = tracker_with(config_for(SIDE, SIDE), QI | FIND_Z | NORMALISE);
    int32_t planes = build_table(tracker), got[3];
    QTrkGetRadialZLUTSize(tracker, &got[0], &got[1], &got[2]);
    CHECK(got[0] == 1 && got[1] == planes && got[2] == RINGS && size == sizeof(float) * planes * RINGS);
    QTrkGetRadialZLUT(tracker, ours);
    for (int i = 0; i < planes * RINGS; i++) CHECK_NEAR(ours[i], qtrks[i], 0.001);
    check_case("syn64", "syn64", tracker, SIDE, SIDE, U16, 1);

    tracker = tracker_with(config_for(SIDE, SIDE), QI | FIND_Z);
    QTrkSetRadialZLUT(tracker, qtrks, 1, planes);
    check_case("syn64", "syn64", tracker, SIDE, SIDE, U16, 1);

    float window[RINGS];
    for (int ring = 0; ring < RINGS; ring++) {
        double u = (double)ring / RINGS;
        window[ring] = sqrt(2 * u * (1 - exp(-u * u / 0.01)) * (1 - exp(-(1 - u) * (1 - u) / 0.05)));
    }
    tracker = tracker_with(config_for(SIDE, SIDE), QI | FIND_Z | NORMALISE);
    QTrkSetRadialZLUT(tracker, qtrks, 1, planes);
    QTrkSetRadialWeights(tracker, window);
    check_case("syn64.zweights", "syn64", tracker, SIDE, SIDE, U16, 1);

    /* qtrk takes a table as it is. Without weights, scaling it changes no z. */
    for (int i = 0; i < planes * RINGS; i++) ours[i] = 3 * qtrks[i];
    tracker = tracker_with(config_for(SIDE, SIDE), QI | FIND_Z);
    QTrkSetRadialZLUT(tracker, ours, 1, planes);
    check_case("syn64", "syn64", tracker, SIDE, SIDE, U16, 1);
}

static void what_we_lack_is_refused_by_name(void) {
    void *tracker = tracker_with(config_for(SIDE, SIDE), QI | FIND_Z | FOURIER | ALIGN);
    CHECK(strstr(warnings_of(tracker), "Fourier") && strstr(warnings_of(tracker), "aligning"));
    track(tracker, beads, 1, PITCH, SIDE, U16);
    CHECK(isnan(results[0].at.x) && results[0].error);
    QTrkSetLocalizationMode(tracker, QI);
    warnings_of(tracker);
    CHECK(!*warnings_of(tracker));
    QTrkBeginLUT(tracker, 1);
    CHECK(strstr(warnings_of(tracker), "image table") != NULL);

    Job job = {0};
    QTrkScheduleLocalization(tracker, NULL, PITCH, U16, &job);
    QTrkScheduleLocalization(tracker, beads, 5, U16, &job);
    QTrkScheduleLocalization(tracker, beads, PITCH, 7, &job);
    QTrkScheduleLocalization(tracker, beads, PITCH, U16, NULL);
    const char *warnings = warnings_of(tracker);
    CHECK(strstr(warnings, "null pointer") && strstr(warnings, "stride of 5") && strstr(warnings, "pixel type"));
    CHECK(QTrkFetchResults(tracker, NULL, 5) == 0 && QTrkGetResultCount(tracker) == 3);
    QTrkClearResults(tracker);
    CHECK(QTrkGetResultCount(tracker) == 0);
    QTrkFreeInstance(tracker);
    CHECK(QTrkGetResultCount(tracker) == 0 && QTrkCreateInstance(NULL) == NULL && strstr(warnings_of(NULL), "null"));

    Config config = config_for(SIDE, SIDE);
    config.downsample = 1;
    tracker = tracker_with(config, QI);
    CHECK(strstr(warnings_of(tracker), "downsample") != NULL);
    QTrkFreeInstance(tracker);
}

/* Three frames, each of two beads under each other, and a ROI that overhangs. */
static void *record(const char *trace, const char *info, int is_binary) {
    void *tracker = tracker_with(config_for(SIDE, SIDE), QI);
    ManagerConfig config = {2, 2, {2, 3, 1}, {10, 20, 5}, 100, 0, is_binary};
    void *manager = RMCreate(trace, info, &config, "magnet;piezo");
    RMSetTracker(manager, tracker);
    Corner corners[] = {{0, 0}, {0, SIDE}, {1, 0}};
    for (int frame = 0; frame < 3; frame++) {
        Job job = {.frame = frame};
        float columns[] = {frame, 0.5f};
        RMStoreFrameInfo(manager, frame, 0.25 * frame, columns);
        CHECK(QTrkScheduleFrame(tracker, beads + 2 * frame * PIXELS, PITCH, SIDE, 2 * SIDE, corners, 3, U16, &job) == 2);
    }
    wait_until_idle(tracker);
    int32_t limit = 0;
    CHECK(QTrkGetQueueLength(tracker, &limit) == 0 && limit >= 100);
    RMFlush(manager);
    RMSetTracker(manager, NULL);
    QTrkFreeInstance(tracker);
    return manager;
}

static void the_result_manager_files_and_writes_frames(void) {
    void *manager = record("trace.txt", "info.txt", 0);
    Counters counters;
    RMGetFrameCounters(manager, &counters);
    CHECK(!memcmp(&counters, &(Counters){0, 3, 3, 3, 6, 0, 0}, sizeof counters));
    CHECK(RMGetResults(manager, 1, 3, results) == 0 && RMGetResults(manager, 1, 2, results) == 2);
    double x = (goldens[3].x - 32 + 10) * 2, y = (goldens[3].y - 32 + 20) * 3;
    CHECK_NEAR(results[1].at.x, x, 0.002);
    CHECK_NEAR(results[1].at.y, y, 0.003);
    RMRemoveBead(manager, 0);
    CHECK(RMGetBeadResults(manager, 1, 1, 0, results) == 1 && results[0].at.z == 5);
    CHECK_NEAR(results[0].at.x, x, 0.002);
    ManagerConfig config;
    RMGetConfig(manager, &config);
    CHECK(config.beads == 1 && config.write_interval == 100);
    RMDestroy(manager);

    size_t size;
    double fields[5] = {0};
    char *line = strchr(read_file("trace.txt", &size), '\n') + 1;
    CHECK(sscanf(line, "1\t0.250000\t%lf\t%lf\t%lf\t%lf\t%lf\t", fields, fields + 1, fields + 2, fields + 3, fields + 4) == 5);
    CHECK_NEAR(fields[3], x, 0.002);
    CHECK(strstr(read_file("info.txt", &size), "\n2\t0.500000\t2.0000000\t0.5000000\t") != NULL);

    RMDestroy(record("trace.bin", NULL, 1));
    enum { HEADER = 16 + sizeof "magnet\0;piezo", RECORD = 12 + 4 * 2 + 20 * 2 };
    char *bytes = read_file("trace.bin", &size);
    CHECK(size == HEADER + 3 * RECORD && !memcmp(bytes, (int32_t[]){3, 2, 2, HEADER}, 16));
    float stored_x;
    memcpy(&stored_x, bytes + HEADER + RECORD + 12 + 8 + 12, sizeof stored_x);
    CHECK_NEAR(stored_x, x, 0.002);
}

static void the_helpers_draw_what_the_tracker_finds(void) {
    size_t size;
    static float pixels[3 * PIXELS], copy[PIXELS];
    float *qtrks = read_npy("syn64.lut", &size), profile[RINGS];
    int planes = (int)(size / sizeof profile);
    Image image = {pixels, SIDE, SIDE}, table = {qtrks, RINGS, planes};
    void *tracker = tracker_with(config_for(SIDE, SIDE), QI | FIND_Z | NORMALISE);
    QTrkSetRadialZLUT(tracker, qtrks, 1, planes);
    for (int spline = 0; spline < 2; spline++) {
        GenerateImageFromLUT(&image, &table, 1, 32, (Point3){31.3f, 32.4f, 20.25f}, spline, 2);
        NormalizeImage(&image);
        ApplyPoissonNoise(&image, 1e5f, 4000);
        ApplyGaussianNoise(&image, 1);
        track(tracker, pixels, 1, 4 * SIDE, SIDE, F32);
        CHECK_NEAR(results[0].at.x, 31.3, 0.05);
        CHECK_NEAR(results[0].at.z, 20.25, 0.3);
    }
    QTrkFreeInstance(tracker);
    ComputeRadialProfile(profile, RINGS, 140, 1, 32, (Point2){31.3f, 32.4f}, &image, 0, false);
    NormalizeRadialProfile(profile, RINGS);
    double correlation = 0;
    for (int ring = 0; ring < RINGS; ring++) correlation += profile[ring] * qtrks[20 * RINGS + ring] / RINGS;
    CHECK_NEAR(correlation, 1, 0.01);

    GenerateGaussianSpotImage(&image, (Point2){20, 30}, 2, 1000, 1);
    double total = 0;
    for (int i = 0; i < PIXELS; i++) total += pixels[i] - 1;
    CHECK_NEAR(total, 1000, 0.01);

    for (int i = 0; i < 3 * PIXELS; i++) pixels[i] = i / PIXELS == 1 ? 2000 : beads[10 * PIXELS + i % PIXELS];
    int32_t count;
    Corner *corners = QTrkFindBeads(&(Image){pixels, SIDE, 3 * SIDE}, 0, 0, SIDE, 1, 0.5f, &count, &(Image){copy, SIDE, SIDE});
    CHECK(count == 2 && corners[0].top <= 2 && corners[1].top >= 2 * SIDE - 2 && !memcmp(copy, pixels, sizeof copy));
    QTrkFreeROIPositions(corners);
    memset(pixels, 0, sizeof pixels);
    ApplyGaussianNoise(&image, 1);
    int zeros = 0, positives = 0;
    for (int i = 0; i < PIXELS; i++) zeros += pixels[i] == 0, positives += pixels[i] > 0;
    CHECK(zeros + positives == PIXELS && zeros > PIXELS / 3 && positives > PIXELS / 3);
    double earlier = GetPreciseTime();
    CHECK(earlier >= 0 && GetPreciseTime() >= earlier);
}

static void the_switch_gives_the_default_tracker(void) {
    void *tracker = tracker_with(config_for(SIDE, SIDE), QI | FIND_Z);
    build_table(tracker);
    track(tracker, beads, 24, PITCH, SIDE, U16);
    double ours = 0, qtrks = 0;
    for (int i = 0; i < 24; i++) {
        ours += pow(results[i].at.x - goldens[i].true_x, 2), qtrks += pow(goldens[i].x - goldens[i].true_x, 2);
        CHECK_NEAR(results[i].at.z, goldens[i].true_z, 0.25);
        CHECK(results[i].error == 0);
    }
    CHECK(ours < qtrks / 2);

    /* A table that is loaded need not be normalised. */
    size_t size;
    float *table = read_npy("syn64.lut", &size);
    int planes = (int)(size / sizeof(float) / RINGS);
    for (int i = 0; i < planes * RINGS; i++) table[i] = 1000 + (20 + i / RINGS) * table[i];
    QTrkSetRadialZLUT(tracker, table, 1, planes);
    track(tracker, beads, 24, PITCH, SIDE, U16);
    for (int i = 0; i < 24; i++) CHECK_NEAR(results[i].at.z, goldens[i].true_z, 0.5);
    QTrkFreeInstance(tracker);
}

static void a_frame_in_the_queue_is_not_given_up(void) {
    enum { JOBS = 90, GIVEN_UP_AFTER = 1000 };
    Config slow = config_for(SIDE, SIDE);
    slow.threads = 1, slow.qi_iterations = 20;
    void *tracker = tracker_with(slow, QI);
    void *manager = RMCreate("queued.bin", NULL, &(ManagerConfig){1, 0, {1, 1, 1}, {0, 0, 0}, 100, 0, 1}, "");
    RMSetTracker(manager, tracker);
    for (int frame = 0; frame < JOBS; frame++) QTrkScheduleLocalization(tracker, beads, PITCH, U16, &(Job){.frame = frame});
    for (int frame = 0; frame < JOBS + GIVEN_UP_AFTER - 1; frame++) RMStoreFrameInfo(manager, frame, 0, &(float){0});
    RMFlush(manager);
    wait_until_idle(tracker);
    RMFlush(manager);
    Counters counters;
    RMGetFrameCounters(manager, &counters);
    CHECK(!memcmp(&counters, &(Counters){0, JOBS, JOBS, JOBS + GIVEN_UP_AFTER - 1, JOBS, 0, 0}, sizeof counters));
    RMDestroy(manager);
    QTrkFreeInstance(tracker);
}

/* The camera counts from `first`, and drops its eleventh frame. */
static void every_frame_that_was_given_is_written(int first, int flushes) {
    enum { FRAMES = 30 };
    void *tracker = tracker_with(config_for(SIDE, SIDE), QI);
    void *manager = RMCreate("gap.txt", NULL, &(ManagerConfig){1, 0, {1, 1, 1}, {0, 0, 0}, 100, 8, 0}, "");
    RMSetTracker(manager, tracker);
    for (int frame = 0; frame <= FRAMES; frame++)
        if (frame != 10) QTrkScheduleLocalization(tracker, beads, PITCH, U16, &(Job){.frame = first + frame});
    if (flushes) {
        wait_until_idle(tracker);
        RMFlush(manager);
        int32_t counters[7];
        RMGetFrameCounters(manager, (Counters *)counters);
        CHECK(counters[2] == first + FRAMES + 1 && counters[5] == 1 && strstr(warnings_of(tracker), "not scheduled"));
    }
    RMDestroy(manager);
    QTrkFreeInstance(tracker);
    size_t size;
    int lines = 0;
    for (char *line = read_file("gap.txt", &size); *line; line = strchr(line, '\n') + 1, lines++)
        CHECK(atoi(line) == first + lines + (lines >= 10));
    CHECK(lines == FRAMES);
}

static void found_beads_are_centred_and_in_order_and_pairs_are_left_out(void) {
    enum { WIDTH = 320, HEIGHT = 240 };
    static float pixels[HEIGHT][WIDTH];
    /* The lower ones are the stronger, and the last two are a pair. */
    const int centres[][2] = {{200, 50}, {60, 70}, {250, 150}, {70, 180}, {100, 180}};
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++) {
            pixels[y][x] = 100;
            for (int bead = 0; bead < 5; bead++) {
                double radius = hypot(x - centres[bead][0], y - centres[bead][1]);
                pixels[y][x] -= (40 + 2 * bead) * cos(radius) * exp(-radius * radius / 100);
            }
        }
    int32_t count;
    Corner *corners = QTrkFindBeads(&(Image){pixels[0], WIDTH, HEIGHT}, 60 + 7 - 32, 70 - 5 - 32, SIDE, 1, 0.3f, &count, NULL);
    CHECK(count == 3);
    for (int bead = 0; bead < count && bead < 3; bead++)
        CHECK(corners[bead].left + 32 == centres[bead][0] && corners[bead].top + 32 == centres[bead][1]);
    QTrkFreeROIPositions(corners);
}

static void a_named_gpu_is_not_swapped(void) {
    void *tracker = tracker_with(config_for(SIDE, SIDE), QI);
    track(tracker, beads, 1, PITCH, SIDE, U16);
    CHECK(isnan(results[0].at.x) && results[0].error && strstr(warnings_of(tracker), "BEADVOX_DEVICE"));
    QTrkFreeInstance(tracker);
}

int main(int count, char **arguments) {
    data_folder = arguments[count - 1];
    size_t size;
    beads = read_npy("syn64", &size);
    goldens = read_goldens("syn64", &count);
    const char *named = getenv("BEADVOX_DEVICE");
    if (named && !strcmp(named, "cuda:99")) {
        a_named_gpu_is_not_swapped();
        return report("qtrk's interface with a GPU that is absent");
    }
    char device[200];
    void *tracker = tracker_with(config_for(SIDE, SIDE), QI);
    QTrkGetProfileReport(tracker, device, sizeof device);
    printf("tracking with %s\n", *device ? device : "the CPU");
    QTrkFreeInstance(tracker);
    if (getenv("BEADVOX_QTRK_PRESET")) {
        the_switch_gives_the_default_tracker();
        return report("qtrk's interface with the default tracker");
    }
    the_settings_are_qtrks();
    each_method_gives_qtrks_numbers();
    tables_are_built_and_matched_as_by_qtrk();
    what_we_lack_is_refused_by_name();
    the_result_manager_files_and_writes_frames();
    a_frame_in_the_queue_is_not_given_up();
    every_frame_that_was_given_is_written(0, 1);
    every_frame_that_was_given_is_written(1000000, 1);
    every_frame_that_was_given_is_written(1, 0);
    the_helpers_draw_what_the_tracker_finds();
    found_beads_are_centred_and_in_order_and_pairs_are_left_out();
    return report("qtrk's interface");
}
