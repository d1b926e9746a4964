// The ELFv2 convention: every word has a slot after the frame's 32-byte header, and the first
// eight are passed in r3 to r10.
//
// void omptarget_call_kernel(kernel: r3, arguments: r4, count: r5)

	.abiversion 2
	.text
	.p2align 4
	.globl omptarget_call_kernel
	.hidden omptarget_call_kernel
	.type omptarget_call_kernel, @function
omptarget_call_kernel:
	// The CFI directives let debuggers and profilers unwind out of a kernel.
	.cfi_startproc
	mflr %r0
	std %r0, 16(%r1)
	std %r31, -8(%r1)
	.cfi_offset %lr, 16
	.cfi_offset %r31, -8
	mr %r31, %r1
	.cfi_def_cfa_register %r31

	// The header, `count` slots and eight more, and r31, rounded up to 16 bytes.
	sldi %r6, %r5, 3
	addi %r6, %r6, 32 + 64 + 8 + 15
	clrrdi %r6, %r6, 4
	neg %r6, %r6
	stdux %r1, %r1, %r6

	cmpdi %r5, 0
	beq 2f
	mtctr %r5
	addi %r4, %r4, -8
	addi %r7, %r1, 32 - 8
1:	ldu %r0, 8(%r4)
	stdu %r0, 8(%r7)
	bdnz 1b

	// A function in another module finds its TOC through r12, and leaves it in r2.
2:	mr %r12, %r3
	mtctr %r3
	std %r2, 24(%r1)
	.irp register, 3, 4, 5, 6, 7, 8, 9, 10
	ld \register, 32 + 8 * (\register - 3)(%r1)
	.endr
	bctrl
	ld %r2, 24(%r1)

	mr %r1, %r31
	.cfi_def_cfa_register %r1
	ld %r0, 16(%r1)
	ld %r31, -8(%r1)
	mtlr %r0
	.cfi_restore %lr
	.cfi_restore %r31
	blr
	.cfi_endproc
	.size omptarget_call_kernel, . - omptarget_call_kernel

// The caller of a variadic function has made a slot for every word, so the registers are stored there.
	.irp function, omptarget_fork_teams, omptarget_fork_call
	.p2align 4
	.globl \function\()_entry
	.hidden \function\()_entry, \function
	.type \function\()_entry, @function
\function\()_entry:
	.cfi_startproc
	addis %r2, %r12, .TOC. - \function\()_entry@ha
	addi %r2, %r2, .TOC. - \function\()_entry@l
	.localentry \function\()_entry, . - \function\()_entry
	.irp register, 6, 7, 8, 9, 10
	std \register, 32 + 8 * (\register - 3)(%r1)
	.endr
	addi %r6, %r1, 32 + 8 * 3
	addi %r7, %r1, 32 + 8 * 8
	b \function
	.cfi_endproc
	.size \function\()_entry, . - \function\()_entry
	.endr

	.section .note.GNU-stack, "", @progbits
