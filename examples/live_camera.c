/* A camera loop in C: find the beads, follow them against a reference bead, and write the trace.
 *
 *     cargo build --release -p beadvox-c
 *     cc examples/live_camera.c -Ibindings/c/include target/release/libbeadvox_c.so -lm -o live_camera && ./live_camera
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "beadvox.h"

enum { WIDTH = 240, HEIGHT = 80, FRAMES = 200, MOST_BEADS = 16 };

static uint16_t pixels[HEIGHT][WIDTH];
static double worst_error_px;

/* Stands in for the camera. The sample drifts farther than the ROIs reach, and the right bead is pulled aside. */
static void expose(int frame) {
    double bead_x[] = {40 + 0.2 * frame, 130 + 0.2 * frame + 0.01 * frame};
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++) {
            double radius = hypot(fmin(fabs(x - bead_x[0]), fabs(x - bead_x[1])), y - 40);
            pixels[y][x] = (uint16_t)(2000 - 1200 * cos(radius) * exp(-radius * radius / 100) + rand() % 20);
        }
}

/* Ends the program after an error, and otherwise says whether the call had something to give. */
static int check(int32_t code) {
    if (code >= 0) return code == BEADVOX_OK;
    char cause[1024];
    beadvox_last_error(cause, sizeof cause);
    fprintf(stderr, "error: %s\n", cause);
    exit(1);
}

/* Takes the rows and the warnings that are ready. Another thread could do this. */
static void watch(BeadvoxHandle acquisition) {
    double rows[MOST_BEADS][BEADVOX_COLUMNS], drift[3];
    uint64_t count, frame;
    while (check(beadvox_acquisition_collect(acquisition, 0, rows[0], MOST_BEADS * BEADVOX_COLUMNS, &count, &frame, drift, 3))) {
        double pulled_px = rows[1][BEADVOX_COLUMN_X] - drift[0] - 130;
        double error_px = rows[1][BEADVOX_COLUMN_STATUS] == 0 ? fabs(pulled_px - 0.01 * frame) : INFINITY;
        worst_error_px = fmax(worst_error_px, isnan(error_px) ? INFINITY : error_px);
    }
    char warning[1024];
    while (check(beadvox_next_warning(acquisition, warning, sizeof warning))) fprintf(stderr, "warning: %s\n", warning);
}

int main(void) {
    BeadvoxHandle tracker, acquisition;
    int32_t rois[MOST_BEADS * BEADVOX_ROI_COLUMNS];
    uint64_t beads;
    expose(0);
    check(beadvox_tracker_create("auto", 64, 64, "", &tracker));
    check(beadvox_find_beads(tracker, pixels, sizeof pixels, BEADVOX_PIXELS_U16, WIDTH, HEIGHT, 0, rois,
                             MOST_BEADS * BEADVOX_ROI_COLUMNS, &beads));
    check(beadvox_acquisition_create(tracker, BEADVOX_PIXELS_U16, WIDTH, HEIGHT, 0, rois, beads * BEADVOX_ROI_COLUMNS,
                                     "follow=1; references=0; frame_columns=time_s", "live_camera.csv", &acquisition));
    for (int frame = 0; frame < FRAMES; frame++) {
        double time_s = 0.01 * frame;
        expose(frame);
        check(beadvox_acquisition_submit(acquisition, pixels, sizeof pixels, frame, &time_s, 1, 0));
        watch(acquisition);
    }
    check(beadvox_acquisition_finish(acquisition));
    watch(acquisition);
    beadvox_free(acquisition);
    beadvox_free(tracker);
    printf("Tracked %d beads into live_camera.csv. The pull is off by at most %.4f px.\n", (int)beads, worst_error_px);
    return beads != 2 || worst_error_px > 0.05;
}
