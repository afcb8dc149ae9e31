/* SPDX-License-Identifier: GPL-2.0-only */
/* The service that `./dev demo` compares across a deploy. Its second version is slow to check coupons. */
#include <time.h>

#define STEP(name, rounds) \
	__attribute__((noinline)) static void name(void) \
	{ \
		for (volatile int i = 0; i < (rounds); i++) \
			; \
	}

STEP(parse_request, 20000)
STEP(look_up_prices, 30000)
STEP(check_coupons, VERSION == 1 ? 5000 : 70000)
STEP(render_page, 45000)

int main(void)
{
	while (clock() < CLOCKS_PER_SEC) {
		parse_request();
		look_up_prices();
		check_coupons();
		render_page();
	}
	return 0;
}
