/* Tells the user something while another program has the screen. */
#pragma once

/* On a terminal it rings the bell, sets the window's title and asks for the terminal's own
 * notification, none of which changes a cell. Elsewhere it is a line on standard error. Where there
 * is a desktop, that shows it too. */
void notify(const char *text);
