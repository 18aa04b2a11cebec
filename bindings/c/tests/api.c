/* beadvox's own C API. */
#include "beadvox.h"
#include "support.h"

enum { SIDE = 64, PIXELS = SIDE * SIDE, ROIS = 24, ROI_BYTES = 2 * PIXELS, COLUMNS = BEADVOX_COLUMNS };

static uint16_t *beads;
static Golden *goldens;
static double rows[ROIS][COLUMNS];
static const int32_t WHOLE_FRAME[] = {0, 0, 0};

static int last_error_says(const char *words) {
    char text[1024];
    return beadvox_last_error(text, sizeof text) == BEADVOX_OK && strstr(text, words);
}

static BeadvoxHandle tracker_with(const char *settings) {
    BeadvoxHandle tracker = 0;
    CHECK(beadvox_tracker_create("auto", SIDE, SIDE, settings, &tracker) == BEADVOX_OK);
    return tracker;
}

static int32_t track_all(BeadvoxHandle tracker) {
    return beadvox_track_rois(tracker, beads, ROIS * ROI_BYTES, BEADVOX_PIXELS_U16, rows[0], ROIS * COLUMNS);
}

static void rois_are_tracked_by_either_preset(void) {
    BeadvoxHandle ours = tracker_with(""), qtrks = tracker_with("preset=qtrk; iterations=5; threads=2");
    char text[200];
    CHECK(beadvox_tracker_device(ours, text, sizeof text) == BEADVOX_OK);
    printf("tracking on %s\n", text);
    CHECK(track_all(ours) == BEADVOX_OK);
    for (int i = 0; i < ROIS; i++) {
        CHECK_NEAR(rows[i][BEADVOX_COLUMN_X], goldens[i].true_x, 0.02);
        CHECK_NEAR(rows[i][BEADVOX_COLUMN_Y], goldens[i].true_y, 0.02);
        CHECK(rows[i][BEADVOX_COLUMN_STATUS] == 0 && isnan(rows[i][BEADVOX_COLUMN_Z]));
    }
    CHECK(track_all(qtrks) == BEADVOX_OK);
    for (int i = 0; i < ROIS; i++) CHECK_NEAR(rows[i][BEADVOX_COLUMN_X], goldens[i].x, 0.001);
    CHECK(beadvox_free(ours) == BEADVOX_OK && beadvox_free(qtrks) == BEADVOX_OK);
}

static void beads_are_found_and_tracked_in_a_padded_frame(void) {
    enum { WIDTH = 160, HEIGHT = 100, STRIDE = 171, LEFT = 70, TOP = 20 };
    static uint16_t frame[HEIGHT][STRIDE];
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++) frame[y][x] = beads[10 * PIXELS + rand() % 3 + rand() % 3 * SIDE];
    for (int y = 0; y < SIDE; y++) memcpy(&frame[TOP + y][LEFT], &beads[10 * PIXELS + y * SIDE], 2 * SIDE);

    BeadvoxHandle tracker = tracker_with("");
    int32_t rois[6] = {0, 0, 0, 0, 0, 7};
    uint64_t count = 0;
#define FRAME frame, sizeof frame, BEADVOX_PIXELS_U16, WIDTH, HEIGHT, 2 * STRIDE
    CHECK(beadvox_find_beads(tracker, FRAME, rois, 2, &count) == BEADVOX_ERROR_WRONG_SIZE && count == 1);
    CHECK(beadvox_find_beads(tracker, FRAME, rois, 3, &count) == BEADVOX_OK && count == 1);
    CHECK(beadvox_track_frames(tracker, FRAME, rois, 6, rows[0], 2 * COLUMNS) == BEADVOX_OK);
    CHECK_NEAR(rows[0][BEADVOX_COLUMN_X], LEFT + goldens[10].true_x, 0.02);
    CHECK_NEAR(rows[0][BEADVOX_COLUMN_Y], TOP + goldens[10].true_y, 0.02);

    char text[100];
    CHECK(rows[1][BEADVOX_COLUMN_BEAD] == 7 && rows[1][BEADVOX_COLUMN_STATUS] == BEADVOX_STATUS_LOST);
    beadvox_status_text(rows[1][BEADVOX_COLUMN_STATUS], rows[1][BEADVOX_COLUMN_REASONS], text, sizeof text);
    CHECK(strncmp(text, "lost (", 6) == 0);

    /* A NaN among the gains spoils its ROI, until the correction ends. */
    static float gains[HEIGHT * WIDTH];
    for (int i = 0; i < HEIGHT * WIDTH; i++) gains[i] = i == 50 * WIDTH + 100 ? NAN : 1;
    for (int length = HEIGHT * WIDTH; length >= 0; length -= HEIGHT * WIDTH) {
        CHECK(beadvox_tracker_set_calibration(tracker, WIDTH, HEIGHT, NULL, 0, gains, length) == BEADVOX_OK);
        CHECK(beadvox_track_frames(tracker, FRAME, rois, 3, rows[0], COLUMNS) == BEADVOX_OK);
        CHECK(rows[0][BEADVOX_COLUMN_STATUS] == (length ? BEADVOX_STATUS_INVALID_PIXELS : 0));
    }
    beadvox_free(tracker);
}

static BeadvoxHandle a_z_table_is_built_stored_and_used(int32_t with_images) {
    size_t size;
    uint16_t *stack = read_npy("syn64_zstack", &size);
    int32_t planes = (int32_t)(size / ROI_BYTES), read_beads, read_planes;
    BeadvoxHandle tracker = tracker_with(""), builder, built, table;
    CHECK(beadvox_z_builder_create(tracker, with_images, &builder) == BEADVOX_OK);
    for (int plane = 0; plane < planes; plane++)
        CHECK(beadvox_z_builder_add(builder, stack + plane * PIXELS, ROI_BYTES, BEADVOX_PIXELS_U16, SIDE, SIDE, 0,
                                    WHOLE_FRAME, 3, 50.0 * plane) == BEADVOX_OK);
    CHECK(beadvox_z_builder_finish(builder, &built) == BEADVOX_OK);
    CHECK(beadvox_z_table_write(built, "t\xc3\xa4" "ble.zlut") == BEADVOX_OK);
    CHECK(beadvox_z_table_read("t\xc3\xa4" "ble.zlut", &table) == BEADVOX_OK);
    CHECK(beadvox_z_table_size(table, &read_beads, &read_planes) == BEADVOX_OK);
    CHECK(read_beads == 1 && read_planes == planes);
    double lowest, highest, error;
    CHECK(beadvox_z_table_report(table, 0, &lowest, &highest, &error) == BEADVOX_OK);
    CHECK(lowest == 0 && highest == 50.0 * (planes - 1) && error < 5);

    CHECK(beadvox_set_z_table(tracker, table) == BEADVOX_OK && track_all(tracker) == BEADVOX_OK);
    for (int i = 0; i < ROIS; i++) CHECK_NEAR(rows[i][BEADVOX_COLUMN_Z], 50 * goldens[i].true_z, 12);
    beadvox_free(tracker), beadvox_free(builder), beadvox_free(built);
    return table;
}

static void a_pipeline_keeps_the_order_and_changes_its_table(BeadvoxHandle table) {
    BeadvoxHandle tracker = tracker_with(""), pipeline;
    uint64_t count, tag;
    CHECK(beadvox_pipeline_create(tracker, BEADVOX_PIXELS_U16, SIDE, SIDE, 0, 2, 2, &pipeline) == BEADVOX_OK);
    beadvox_free(tracker);
    CHECK(beadvox_pipeline_collect(pipeline, 1, rows[0], COLUMNS, &count, &tag) == BEADVOX_NOT_READY);
    CHECK(beadvox_pipeline_submit(pipeline, beads, 3 * ROI_BYTES, WHOLE_FRAME, 3, 0) == BEADVOX_ERROR_WRONG_SIZE);
    CHECK(beadvox_pipeline_submit(pipeline, beads, 2 * ROI_BYTES, WHOLE_FRAME, 3, 70) == BEADVOX_OK);
    CHECK(beadvox_set_z_table(pipeline, table) == BEADVOX_OK);
    CHECK(beadvox_pipeline_submit(pipeline, beads + 9 * PIXELS, ROI_BYTES, WHOLE_FRAME, 3, 1ull << 40) == BEADVOX_OK);
    CHECK(beadvox_pipeline_submit(pipeline, beads, ROI_BYTES, WHOLE_FRAME, 3, 0) == BEADVOX_ERROR_QUEUE_FULL);

    CHECK(beadvox_pipeline_collect(pipeline, 1, rows[0], COLUMNS, &count, &tag) == BEADVOX_ERROR_WRONG_SIZE);
    CHECK(beadvox_pipeline_collect(pipeline, 1, rows[0], count * COLUMNS, &count, &tag) == BEADVOX_OK);
    CHECK(count == 2 && tag == 70 && isnan(rows[1][BEADVOX_COLUMN_Z]));
    CHECK_NEAR(rows[1][BEADVOX_COLUMN_X], goldens[1].true_x, 0.02);
    CHECK(beadvox_pipeline_collect(pipeline, 1, rows[0], COLUMNS, &count, &tag) == BEADVOX_OK && tag == 1ull << 40);
    CHECK_NEAR(rows[0][BEADVOX_COLUMN_Z], 50 * goldens[9].true_z, 12);
    CHECK(beadvox_free(pipeline) == BEADVOX_OK);
}

static void an_acquisition_hands_out_each_frame_with_its_values(BeadvoxHandle table) {
    enum { U16 = BEADVOX_PIXELS_U16 };
    BeadvoxHandle tracker = tracker_with(""), live;
    const char *settings = "references=0; frame_columns=time_s, magnet_mm; buffer_frames=2";
    CHECK(beadvox_acquisition_create(tracker, U16, SIDE, SIDE, 0, WHOLE_FRAME, 3, "follow=2", "", &live) < 0);
    CHECK(beadvox_acquisition_create(tracker, U16, SIDE, SIDE, 0, WHOLE_FRAME, 3, "colour=red", "", &live) < 0);
    CHECK(last_error_says("colour"));
    CHECK(beadvox_acquisition_create(tracker, U16, SIDE, SIDE, 0, WHOLE_FRAME, 3, settings, "", &live) == BEADVOX_OK);
    beadvox_free(tracker);

    uint64_t count, frame;
    double values[5];
#define COLLECT(timeout_ms, length) beadvox_acquisition_collect(live, timeout_ms, rows[0], length, &count, &frame, values, 5)
#define SUBMIT(pixels, number, length) beadvox_acquisition_submit(live, pixels, ROI_BYTES, number, (double[]){0.5, 7}, length, -1)
    CHECK(COLLECT(10, COLUMNS) == BEADVOX_NOT_READY && count == 0);
    CHECK(SUBMIT(beads + 9 * PIXELS, 40, 1) == BEADVOX_ERROR_WRONG_SIZE);
    CHECK(SUBMIT(beads + 9 * PIXELS, 40, 2) == BEADVOX_OK);
    CHECK(SUBMIT(beads + 9 * PIXELS, 40, 2) < 0 && last_error_says("cannot follow"));
    CHECK(beadvox_set_z_table(live, table) == BEADVOX_OK);
    CHECK(SUBMIT(beads + 9 * PIXELS, -1, 2) == BEADVOX_OK);
    CHECK(beadvox_acquisition_remove_bead(live, 0) == BEADVOX_OK && beadvox_acquisition_remove_bead(live, 0) < 0);
    CHECK(beadvox_acquisition_add_bead(live, 0, 0, 5) == BEADVOX_OK);
    CHECK(SUBMIT(beads + 9 * PIXELS, 50, 2) == BEADVOX_OK);

    CHECK(COLLECT(-1, 1) == BEADVOX_ERROR_WRONG_SIZE && count == 1);
    CHECK(COLLECT(-1, COLUMNS) == BEADVOX_OK && frame == 40 && isnan(rows[0][BEADVOX_COLUMN_Z]));
    CHECK(values[0] == 0 && values[3] == 0.5 && values[4] == 7);
    CHECK(COLLECT(-1, COLUMNS) == BEADVOX_OK && frame == 41);
    CHECK_NEAR(rows[0][BEADVOX_COLUMN_Z], 50 * goldens[9].true_z, 12);
    CHECK(beadvox_acquisition_finish(live) == BEADVOX_OK && SUBMIT(beads, -1, 2) < 0);
    CHECK(COLLECT(-1, COLUMNS) == BEADVOX_OK && frame == 50 && rows[0][BEADVOX_COLUMN_BEAD] == 5 && isnan(values[0]));
    CHECK(COLLECT(-1, COLUMNS) == BEADVOX_NOT_READY);

    char text[200];
    CHECK(beadvox_next_warning(live, text, sizeof text) == BEADVOX_OK && strstr(text, "no reference bead"));
    CHECK(beadvox_next_warning(live, text, sizeof text) == BEADVOX_NOT_READY && !*text);
    CHECK(beadvox_free(live) == BEADVOX_OK);
    CHECK(beadvox_track_recording("", "m.npy", "absent.json", "", "t.csv", text, sizeof text) == BEADVOX_ERROR_FILE);
}

/* Frames that have all been through the same dirt. */
static void a_background_is_learnt(BeadvoxHandle table) {
    static uint16_t dirty[ROIS * PIXELS];
    for (int i = 0; i < ROIS * PIXELS; i++) dirty[i] = (uint16_t)(beads[i] * (1 + 0.05 * sin(0.9 * (i % SIDE))));
    BeadvoxHandle tracker = tracker_with(""), learner, learnt;
    int32_t count;
    CHECK(beadvox_background_create(tracker, table, &learner) == BEADVOX_OK);
    for (int repeat = 0; repeat < 3; repeat++)
        CHECK(beadvox_background_add(learner, dirty, sizeof dirty, BEADVOX_PIXELS_U16, SIDE, SIDE, 0, WHOLE_FRAME, 3) == BEADVOX_OK);
    CHECK(beadvox_background_finish(learner, &learnt, &count) == BEADVOX_OK && count == 1);
    CHECK(beadvox_set_z_table(tracker, learnt) == BEADVOX_OK);
    CHECK(beadvox_track_frames(tracker, dirty, sizeof dirty, BEADVOX_PIXELS_U16, SIDE, SIDE, 0, WHOLE_FRAME, 3, rows[0], ROIS * COLUMNS) == BEADVOX_OK);
    for (int i = 0; i < ROIS; i++) CHECK_NEAR(rows[i][BEADVOX_COLUMN_Z], 50 * goldens[i].true_z, 12);
    beadvox_free(tracker), beadvox_free(learner), beadvox_free(learnt), beadvox_free(table);
}

/* Two beads side by side, which the finder would number from the top. */
static void a_table_knows_its_beads(void) {
    enum { WIDTH = 3 * SIDE, HEIGHT = 2 * SIDE };
    static uint16_t frame[HEIGHT][WIDTH];
    const int32_t placed[] = {10, 40, 0, 110, 20, 1};
    size_t size;
    uint16_t *stack = read_npy("syn64_zstack", &size);
    BeadvoxHandle tracker = tracker_with(""), builder, table;
    CHECK(beadvox_z_builder_create(tracker, 0, &builder) == BEADVOX_OK);
#define FIELD frame, sizeof frame, BEADVOX_PIXELS_U16, WIDTH, HEIGHT, 0
    for (int plane = 0; plane < 12; plane++) {
        const uint16_t *bead = stack + plane * PIXELS;
        for (int i = 0; i < WIDTH * HEIGHT; i++) frame[i / WIDTH][i % WIDTH] = bead[rand() % 3 + rand() % 3 * SIDE];
        for (int i = 0; i < 2 * SIDE; i++)
            memcpy(&frame[placed[i / SIDE * 3 + 1] + i % SIDE][placed[i / SIDE * 3]], bead + i % SIDE * SIDE, 2 * SIDE);
        CHECK(beadvox_z_builder_add(builder, FIELD, placed, 6, plane) == BEADVOX_OK);
    }
    CHECK(beadvox_z_builder_finish(builder, &table) == BEADVOX_OK);
    int32_t rois[6];
    uint64_t count;
    CHECK(beadvox_z_table_rois(table, rois, 6, &count) == BEADVOX_OK && count == 2);
    for (int i = 0; i < 6; i++) CHECK_NEAR(rois[i], placed[i], i % 3 == 2 ? 0 : 2);
    CHECK(beadvox_find_beads(tracker, FIELD, rois, 6, &count) == BEADVOX_OK && count == 2 && rois[0] > 100);
    CHECK(beadvox_set_z_table(tracker, table) == BEADVOX_OK);
    CHECK(beadvox_find_beads(tracker, FIELD, rois, 6, &count) == BEADVOX_OK && count == 2 && rois[0] < 20 && rois[2] == 0);
    beadvox_free(tracker), beadvox_free(builder), beadvox_free(table);
}

static void misuse_is_an_error_that_names_its_cause(BeadvoxHandle table) {
    enum { U16 = BEADVOX_PIXELS_U16, WRONG_SIZE = BEADVOX_ERROR_WRONG_SIZE, IS_NULL = BEADVOX_ERROR_NULL_POINTER };
    BeadvoxHandle tracker = tracker_with(""), made = 5;
    CHECK(beadvox_tracker_create("cpu", 3, 3, "", &made) == BEADVOX_ERROR_INVALID_SETTING && made == 0);
    CHECK(last_error_says("roi_width"));
    CHECK(beadvox_tracker_create("cpu", -64, 64, "", &made) == WRONG_SIZE);
    CHECK(beadvox_tracker_create("cpu", 64, 64, "colour=red", &made) < 0 && last_error_says("colour"));
    CHECK(beadvox_tracker_create("cuda:99", 64, 64, "", &made) == BEADVOX_ERROR_DEVICE_UNAVAILABLE);
    CHECK(beadvox_tracker_create(NULL, 64, 64, "", &made) == IS_NULL);
    CHECK(beadvox_tracker_create("cpu", 64, 64, "", NULL) == IS_NULL);

    CHECK(beadvox_track_rois(tracker, NULL, ROI_BYTES, U16, rows[0], COLUMNS) == IS_NULL && last_error_says("pixels"));
    CHECK(beadvox_track_rois(tracker, beads, ROI_BYTES, U16, NULL, COLUMNS) == IS_NULL);
    CHECK(beadvox_track_rois(tracker, beads, ROI_BYTES - 2, U16, rows[0], COLUMNS) == WRONG_SIZE);
    CHECK(beadvox_track_rois(tracker, beads, UINT64_MAX, U16, rows[0], COLUMNS) == WRONG_SIZE);
    CHECK(beadvox_track_rois(tracker, beads, ROI_BYTES, U16, rows[0], COLUMNS - 1) == WRONG_SIZE);
    CHECK(beadvox_track_rois(tracker, beads, ROI_BYTES, 9, rows[0], COLUMNS) == BEADVOX_ERROR_INVALID_SETTING);
    CHECK(beadvox_track_rois(tracker, NULL, 0, U16, NULL, 0) == BEADVOX_OK);
    CHECK(beadvox_track_frames(tracker, beads, ROI_BYTES, U16, SIDE, SIDE, 0, WHOLE_FRAME, 2, rows[0], COLUMNS) == WRONG_SIZE);
    CHECK(beadvox_track_frames(tracker, beads, ROI_BYTES, U16, SIDE, SIDE, 9, WHOLE_FRAME, 3, rows[0], COLUMNS) == WRONG_SIZE);
    CHECK(beadvox_z_table_read("absent.zlut", &made) == BEADVOX_ERROR_FILE && last_error_says("absent.zlut"));

    char text[4];
    CHECK(beadvox_version(text, sizeof text) == BEADVOX_OK && strlen(text) == 3);
    CHECK(beadvox_version(text, 0) == WRONG_SIZE && beadvox_status_text(1u << 31, 0, text, 4) < 0);

    CHECK(track_all(table) == BEADVOX_ERROR_BAD_HANDLE && track_all(0) == BEADVOX_ERROR_BAD_HANDLE);
    CHECK(beadvox_free(tracker) == BEADVOX_OK && beadvox_free(tracker) == BEADVOX_ERROR_BAD_HANDLE);
    CHECK(track_all(tracker) == BEADVOX_ERROR_BAD_HANDLE);
}

int main(int count, char **arguments) {
    data_folder = arguments[count - 1];
    size_t size;
    beads = read_npy("syn64", &size);
    goldens = read_goldens("syn64", &count);
    CHECK(count == ROIS && size == ROIS * ROI_BYTES);

    rois_are_tracked_by_either_preset();
    beads_are_found_and_tracked_in_a_padded_frame();
    BeadvoxHandle table = a_z_table_is_built_stored_and_used(0);
    a_pipeline_keeps_the_order_and_changes_its_table(table);
    an_acquisition_hands_out_each_frame_with_its_values(table);
    a_table_knows_its_beads();
    a_background_is_learnt(a_z_table_is_built_stored_and_used(1));
    misuse_is_an_error_that_names_its_cause(table);
    return report("beadvox's API");
}
