/** The page's script. */
export const SCRIPT: string;
