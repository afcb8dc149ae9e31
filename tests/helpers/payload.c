/* SPDX-License-Identifier: GPL-2.0-only */
/* Code that runs wherever it is mapped, with no loader to read its first page beforehand. */
void spin(void);

void spin(void)
{
	for (volatile int i = 0; i < 20000; i++)
		;
}
